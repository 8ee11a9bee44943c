# shellcheck shell=bash
# The compilers and libraries for each platform that cukiln is packaged for. Source setup.sh first.
#
# The Linux compilers and glibc 2.17 come from conda-forge, and Windows's is Debian's MinGW. xxHash and
# OpenSSL are Debian 12's static builds. SQLite, libsodium and hiredis are built from Debian 13's source.
# shellcheck disable=SC2154 # set by setup.sh

platforms=$build/platforms

# use_platform NAME: sets the variables that the functions below use.
use_platform() {
    platform=$1 cpu=${1#*-} static_flags=()
    case $platform in
    linux-x86_64) conda_name=linux-64 debian_name=amd64 ;;
    linux-aarch64) conda_name=linux-aarch64 debian_name=arm64 ;;
    windows-x86_64) conda_name=win-64 debian_name=amd64 ;;
    *) die "there is no platform \"$platform\"; try linux-x86_64, linux-aarch64 or windows-x86_64" ;;
    esac
    # For the libraries that go into libcukiln.a, as cmake/Build.cmake explains.
    [[ $platform != linux-x86_64 ]] || static_flags=("-Wa,-mrelax-relocations=no")
    folder=$platforms/$platform
    libraries=$folder/libraries
    if [[ $platform == windows-* ]]; then
        system=Windows tool_prefix=x86_64-w64-mingw32- compiler=${tool_prefix}gcc-posix
        sysroot=/usr/x86_64-w64-mingw32
    else
        compilers=$platforms/gcc-${conda_name#linux-}
        system=Linux tool_prefix=$compilers/bin/$cpu-conda-linux-gnu- compiler=${tool_prefix}gcc
        sysroot=$compilers/$cpu-conda-linux-gnu/sysroot
    fi
}

# debian COMMAND...: apt-get with lists of its own, so that the machine's are left as they are.
debian() {
    local state=$platforms/apt mirror=http://deb.debian.org/debian
    local options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o APT::Sandbox::User=root
        -o "APT::Architectures=amd64,arm64")
    if [[ ! -f $state/complete ]]; then
        [[ -f /usr/share/keyrings/debian-archive-keyring.gpg ]] || need debian-archive-keyring
        mkdir -p "$state/lists/partial"
        printf '%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s main\n' \
            deb "$mirror bookworm" deb "$mirror-security bookworm-security" \
            deb-src "$mirror trixie" >"$state/sources.list"
        apt-get "${options[@]}" update
        touch "$state/complete"
    fi
    apt-get "${options[@]}" "$@"
}

# unpack_source PACKAGE: into $scratch/PACKAGE.
unpack_source() {
    (cd "$scratch" && debian source --download-only "$1")
    mkdir "$scratch/$1"
    tar -xf "$scratch/$1"_*.orig.tar.[gx]z -C "$scratch/$1" --strip-components 1
}

write_toolchain() {
    cat >"$folder/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME $system)
set(CMAKE_SYSTEM_PROCESSOR $cpu)
set(CMAKE_C_COMPILER "$compiler")
set(CMAKE_RC_COMPILER "${tool_prefix}windres")
set(CMAKE_FIND_ROOT_PATH "$libraries" "$sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(OPENSSL_USE_STATIC_LIBS ON)
END
}

need_libraries() {
    local unpacked=$scratch/debian/usr package
    [[ ! -f $libraries/complete ]] || return 0
    say "Getting the libraries for $platform into $libraries"
    rm -rf "$libraries"
    mkdir -p "$libraries"/{lib,include/hiredis,notices}
    (cd "$scratch" && debian download {libssl-dev,libxxhash-dev}:"$debian_name")
    for package in "$scratch"/*.deb; do
        dpkg-deb --extract "$package" "$scratch/debian"
    done
    sed '/\*\//q' "$unpacked/include/xxhash.h" >"$libraries/notices/xxHash"
    cp "$unpacked/include/xxhash.h" "$libraries/include"
    # SQLite is one long compile, so the others are built meanwhile.
    need_sqlite_source
    make_sqlite &
    make_sodium
    [[ $system == Windows ]] || make_linux_libraries "$unpacked"
    wait $!
    touch "$libraries/complete"
}

# Debian's own build needs a newer glibc.
make_sodium() {
    have libtoolize && have automake || need autoconf automake libtool
    unpack_source libsodium
    (
        cd "$scratch/libsodium"
        autoreconf --install
        ./configure --host="$(basename "${tool_prefix%-}")" --prefix="$libraries" --enable-minimal \
            --disable-shared --with-pic --disable-ssp --disable-dependency-tracking CC="$compiler" \
            AR="${tool_prefix}ar" RANLIB="${tool_prefix}ranlib" \
            CFLAGS="-O2 -ffunction-sections ${static_flags[*]}"
        make -C src/libsodium -j "$(nproc)" install
    ) >"$scratch/log" 2>&1 || die "$(tail -n 20 "$scratch/log")"
    cp "$scratch/libsodium/LICENSE" "$libraries/notices/libsodium"
}

need_sqlite_source() {
    [[ ! -d $platforms/sqlite3 ]] || return 0
    need make tcl
    unpack_source sqlite3
    make --silent -C "$scratch/sqlite3" -f Makefile.linux-gcc TOP=. sqlite3.c >/dev/null
    mv "$scratch/sqlite3" "$platforms/sqlite3"
}

# Debian's own build has extensions that we don't use, which would make the packages too large.
make_sqlite() {
    local source=$platforms/sqlite3
    "$compiler" -Os -fPIC -w -DSQLITE_OMIT_{LOAD_EXTENSION,JSON} -DHAVE_USLEEP "${static_flags[@]}" \
        -c "$source/sqlite3.c" -o "$scratch/sqlite3.o"
    "${tool_prefix}ar" rcs "$libraries/lib/libsqlite3.a" "$scratch/sqlite3.o"
    cp "$source/sqlite3.h" "$libraries/include"
}

make_linux_libraries() {
    local unpacked=$1 package
    cp -r "$unpacked"/include/{openssl,"$cpu"-linux-gnu/openssl} "$libraries/include"
    cp "$unpacked/lib/$cpu-linux-gnu"/lib{ssl,crypto}.a "$libraries/lib"
    # glibc has the first name only from 2.28 on. On 64-bit systems they are one function.
    for package in "$libraries"/lib/lib{ssl,crypto}.a; do
        "${tool_prefix}objcopy" --redefine-sym fcntl64=fcntl "$package"
    done

    unpack_source hiredis
    make --silent -C "$scratch/hiredis" -j "$(nproc)" static CC="$compiler" \
        AR="${tool_prefix}ar" OPTIMIZATION=-O2 WARNINGS=-w >/dev/null
    cp "$scratch"/hiredis/*.a "$libraries/lib"
    cp "$scratch"/hiredis/*.h "$libraries/include/hiredis"

    # Only the tests use it.
    unpack_source cmocka
    cmake -S "$scratch/cmocka" -B "$scratch/cmocka/build" -G Ninja -DWITH_EXAMPLES=OFF -Wno-dev \
        -DCMAKE_TOOLCHAIN_FILE="$folder/toolchain.cmake" -DCMAKE_INSTALL_PREFIX="$libraries" \
        -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
    cmake --build "$scratch/cmocka/build" --target install >/dev/null

    cp "$scratch/hiredis/COPYING" "$libraries/notices/hiredis"
    cp "$unpacked/share/doc/libssl-dev/copyright" "$libraries/notices/OpenSSL"
    cat /usr/share/common-licenses/Apache-2.0 >>"$libraries/notices/OpenSSL"
}

need_platform() {
    need cmake ninja-build make python3-venv
    mkdir -p "$folder"
    if [[ $system == Windows ]]; then
        have "$compiler" || need gcc-mingw-w64-x86-64-posix
        need_conda "$folder/python" --platform "$conda_name" python=3.11
    else
        need_conda "$compilers" "gcc_impl_$conda_name=15.2" "sysroot_$conda_name=2.17"
    fi
    write_toolchain
    need_libraries
}

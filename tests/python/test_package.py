"""The installed wheel: what importing costs, what it finds, and building against it."""

import importlib.util
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import cukiln
import pytest
from support import is_fake, needs_driver, run, run_python


def test_import_and_declaring_load_nothing(tmp_path):
    code = f"""if True:
        import os, sys
        sys.path.append({str(Path(cukiln.__file__).parents[1])!r})
        before = set(sys.modules)
        import cukiln
        cukiln.Program("not even checked")["f<int>"]
        print(*sorted(name for name in set(sys.modules) - before if not name.startswith("cukiln")))
        print(open("/proc/self/maps").read())
    """
    done = run(sys.executable, "-S", "-c", code, CUKILN_CACHE=tmp_path / "cache")
    modules, maps = done.stdout.split("\n", 1)
    assert set(modules.split()) <= {"__future__", "atexit", "time"}
    assert "libcuda" not in maps and "libnvrtc" not in maps
    assert not (tmp_path / "cache").exists()


def test_layout():
    assert Path(cukiln.get_include(), "cukiln.h").is_file()
    assert Path(cukiln.get_cmake_dir(), "cukiln-config.cmake").is_file()
    for name in ("py.typed", "_core.pyi"):
        assert Path(cukiln.__file__).with_name(name).is_file()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_build_works_from_the_wheel_and_leaves_the_library_path_alone(tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    script = 'nvcc "$0/a.cu" -o "$0/app" && echo "<$LD_LIBRARY_PATH>"'
    command = ["build", "--arch", "A100", "--", "sh", "-c", script, str(tmp_path)]
    done = run(sys.executable, "-m", "cukiln", *command, CUKILN_CACHE=tmp_path / "cache")
    assert done.stdout == f"<{os.getenv('LD_LIBRARY_PATH', '')}>\n"
    (binary,) = cukiln.doctor([tmp_path / "app"], arch="H100").binaries
    assert "from cukiln build" in binary.verdicts[0].reason


def test_finds_nvidias_wheels_on_sys_path(tmp_path):
    paths = [Path(nvrtc.path) for nvrtc in cukiln.doctor(arch="8.0").nvrtcs]
    library = next((path for path in paths if path.parents[2].name == "nvidia"), None)
    if not library:
        pytest.skip("no NVRTC is from a wheel")
    (tmp_path / "nvidia").symlink_to(library.parents[2])
    path = os.pathsep.join([str(tmp_path), *sys.path[1:]])
    settings = {"PYTHONPATH": path, "CUKILN_NVRTC": None}
    code = "print(*cukiln.doctor(arch='8.0').searched)"
    assert str(tmp_path / "nvidia") in run_python(code, **settings).stdout
    done = run(sys.executable, "-m", "cukiln", "doctor", "--arch", "8.0", "--json", **settings)
    assert str(tmp_path / "nvidia") in json.dumps(json.loads(done.stdout))


def test_finds_nvrtc_in_the_prefix_of_an_environment_that_is_not_activated(tmp_path):
    nvrtcs = cukiln.doctor(arch="8.0").nvrtcs
    (tmp_path / "lib").mkdir()
    for file in Path(nvrtcs[0].path).parent.glob("libnvrtc*"):
        (tmp_path / "lib" / file.name).symlink_to(file)
    unset = dict.fromkeys(("CUKILN_NVRTC", "CONDA_PREFIX", "LD_LIBRARY_PATH", "VIRTUAL_ENV"))
    start = f"import sys\nsys.prefix = {str(tmp_path)!r}\n"
    listing = "print(*(nvrtc.path for nvrtc in cukiln.doctor(arch='8.0').nvrtcs))"
    doctor = "sys.argv[1:] = ['doctor', '--arch=8.0']\nfrom cukiln.__main__ import main\nmain()"
    for code in (listing, doctor):
        assert nvrtcs[0].path in run_python(start + code, PATH="", **unset).stdout


@needs_driver
def test_an_app_frozen_with_pyinstaller_compiles_in_its_worker(tmp_path):
    pytest.importorskip("PyInstaller")
    (tmp_path / "app.py").write_text(
        "import cukiln\n"
        "runtime = cukiln.Runtime(cache='off', require_worker=True)\n"
        "kernel = cukiln.Program('__global__ void f(int n) {}', runtime=runtime)['f']\n"
        "kernel.launch(1, 1, 7)\n"
        "print(kernel.describe().name, cukiln.ops.__name__, cukiln.doctor(arch='8.0').worker)\n"
    )
    # These are only large.
    unwanted = [f"--exclude-module={name}" for name in ("numpy", "torch", "cupy", "jax")]
    freeze = [sys.executable, "-m", "PyInstaller", *unwanted, "app.py"]
    run(*freeze, cwd=tmp_path, PYINSTALLER_CONFIG_DIR=tmp_path)
    app = (tmp_path / "dist/app").rename(tmp_path / "moved")
    assert run(app / "app").stdout.startswith(f"f cukiln.ops {app}/")


def test_no_gpu_is_a_plain_error():
    code = "cukiln.Program(SAXPY)['saxpy<float>'].launch(1, 1, None, None, 0, 0)"
    last = run_python(code, status=1, CUDA_VISIBLE_DEVICES="").stderr
    assert "NoDeviceError" in last or "NoDriverError" in last


@needs_driver
def test_example_runs_with_nvrtc_hidden():
    pytest.importorskip("tinysoftmax")
    hidden = {"CUKILN_NVRTC": "/nonexistent", "CUKILN_CACHE": "off"}
    # The fake driver runs no kernel, so there the example's check of its numbers fails.
    done = run(sys.executable, "-m", "tinysoftmax", status=int(is_fake), **hidden)
    assert "1 from the bundle, 0 compiled" in done.stdout


@pytest.fixture(scope="module")
def consumer_wheel(tmp_path_factory):
    for module in ("scikit_build_core", "auditwheel"):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    folder = tmp_path_factory.mktemp("consumer")
    source = shutil.copytree(Path(__file__).with_name("c_extension"), folder / "source")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index"]
    run(*pip, "-w", folder, source)
    return next(folder.glob("*.whl"))


@needs_driver
@pytest.mark.parametrize("shared", [True, False])
def test_c_extension_after_auditwheel(consumer_wheel, tmp_path, shared):
    """It shares this package's library, or else gets a copy, which has no worker beside it."""
    repair = [sys.executable, "-m", "auditwheel", "repair", "-w", tmp_path, consumer_wheel]
    exclude = ["--exclude", "libcukiln.so.0"] if shared else []
    run(*repair, *exclude, LD_LIBRARY_PATH=os.path.dirname(cukiln.get_library()))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = f"import {'cukiln, ' if shared else ''}consumer; print(consumer.run())"
    done = run(sys.executable, "-c", code, cwd=tmp_path, CUKILN_CACHE="off")
    assert done.stdout == "1\n"
    assert (done.stderr == "") if shared else ("cukiln-worker" in done.stderr)

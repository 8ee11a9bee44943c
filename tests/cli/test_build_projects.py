"""Whole projects through `cukiln build`, whose programs then run on the fake driver."""

import unittest

from support import BUILD, CMAKE, NVCC, NVRTCS, BuildCase, main

CONDA = BUILD / "conda-nvcc"

# The size of `marker` shows which variant was loaded.
KERNEL = """
#if __CUDA_ARCH__ >= 800
__device__ char marker[80];
#else
__device__ char marker[1];
#endif
__global__ void touch() { marker[0] = 1; }

int launch(size_t *size)
{
    touch<<<1, 1>>>();
    cudaError_t error = cudaGetLastError();
    return error ? error : cudaGetSymbolSize(size, marker);
}
"""

MAIN = r"""
#include <cstdio>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

int launch(size_t *size);

int main()
{
    size_t size = 0;
    if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
        return 1;
    cudaError_t error = cudaError_t(launch(&size));
    printf("%s %zu\n", cudaGetErrorName(error), size);
}
"""

MAKEFILE = """
app: kernel.o main.cpp
\tg++ -I$(CUDA_HOME)/include $^ -L{libraries} -lcudart -o $@
kernel.o: kernel.cu
\tnvcc -gencode arch=compute_30,code=sm_30 -gencode arch=compute_61,code=sm_61 -c $<
"""

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.18)
project(app LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_library(kernel STATIC kernel.cu)
set_target_properties(kernel PROPERTIES CUDA_ARCHITECTURES "35;75" CUDA_SEPARABLE_COMPILATION ON
                      CUDA_RESOLVE_DEVICE_SYMBOLS ON)
add_executable(app main.cpp)
target_link_libraries(app kernel CUDA::cudart)
"""

# Stands in for PyTorch's function, which throws.
C10 = """
namespace c10 { namespace cuda {
void c10_cuda_check_implementation(int error, const char *, const char *, unsigned, bool)
#ifdef DEFINE
{ if (error) throw error; }
#endif
; } }
"""

USES_C10 = r"""
#include <cstdio>
#include <cuda_runtime_api.h>
int main()
{
    try {
        c10::cuda::c10_cuda_check_implementation(cudaSetDevice(9), "", "", 1, true);
    } catch (int error) {
        printf("%s, then %d\n", cudaGetErrorString(cudaError_t(error)), cudaPeekAtLastError());
    }
}
"""


class Projects(BuildCase):
    def setUp(self):
        super().setUp()
        self.write("kernel.cu", KERNEL)
        self.write("main.cpp", MAIN)
        self.env["CUKILN_NVRTC"] = "/nowhere"

    def app(self, sm, path="./app", **env):
        return self.call(path, env={"FAKE_CUDA_GPUS": f"{sm}:Some GPU", **env})

    def make(self, toolkit, libraries):
        """The Makefile names the folder of NVIDIA's own libcudart."""
        self.write("Makefile", MAKEFILE.format(libraries=toolkit / libraries))
        self.build("make", env={"CUDACXX": str(toolkit / "bin" / "nvcc")})
        self.assertFalse(self.binary("app")["cudart"])
        self.assertEqual(self.app(75).stdout, "cudaSuccess 1\n")
        self.assertEqual(self.app(89).stdout, "cudaSuccess 80\n")

    def test_make(self):
        toolkit = NVCC.resolve().parents[1]
        self.make(toolkit, "lib64")
        with self.subTest("a GPU that is yet to come"):
            self.assertEqual(self.app(150, FAKE_CUDA_DRIVER="15000").stdout, "cudaSuccess 80\n")
        with self.subTest("no GPU, or no driver"):
            self.assertEqual(self.call("./app").stdout, "cudaErrorNoDevice 0\n")
            result = self.call("./app", env={"FAKE_CUDA_STUB": "1"})
            self.assertEqual(result.stdout, "cudaErrorStubLibrary 0\n")
        with self.subTest("the JIT is off"):
            result = self.app(90, CUKILN_JIT="off", CUKILN_CACHE="off")
            self.assertEqual(result.stdout, "cudaErrorJitCompilationDisabled 0\n")
            self.assertRegex(result.stderr, "(?s)^cukiln: .*app#1.*fix:")
        with self.subTest("from a bundle"):
            self.prewarm("app", arch="H100", env={"CUKILN_NVRTC": str(toolkit)})
            result = self.app(90, CUKILN_JIT="off", CUKILN_CACHE="off", CUKILN_BUNDLES="k.db")
            self.assertEqual((result.stdout, result.stderr), ("cudaSuccess 80\n", ""))
        with self.subTest("with a ptxas, which is then needed no more"):
            result = self.app(86, CUKILN_NVRTC=str(toolkit), CUKILN_LOG="debug")
            self.assertRegex(result.stderr, r"ptxas [\d.]+ assembled it for sm_86")
            self.assertEqual(self.app(86, CUKILN_JIT="off").stdout, "cudaSuccess 80\n")

    @unittest.skipUnless((CONDA / "bin" / "nvcc").exists(), "conda's nvcc 12.9 is not installed")
    def test_make_with_condas_nvcc_12(self):
        self.make(CONDA, "lib")
        self.assertEqual(self.app(52, FAKE_CUDA_DRIVER="12090").stdout, "cudaSuccess 1\n")
        with self.subTest("a driver that is older than the PTX"):
            result = self.app(90, FAKE_CUDA_DRIVER="12020", CUKILN_CACHE="off")
            self.assertEqual(result.stdout, "cudaErrorUnsupportedPtxVersion 0\n")
            error = self.json("verify", "app", "--arch", "H100", "--driver", "12.2", status=1)
            self.assertIn("prewarm it into a bundle", error["error"])
            self.prewarm("app", arch="H100", env={"CUKILN_NVRTC": str(CONDA)})
            result = self.app(90, FAKE_CUDA_DRIVER="12020", CUKILN_BUNDLES="k.db")
            self.assertEqual(result.stdout, "cudaSuccess 80\n")

    def test_cmake_with_relocatable_code(self):
        self.write("CMakeLists.txt", CMAKE_LISTS)
        self.build("sh", "-c", '"$0" -B out && "$0" --build out', CMAKE)
        self.assertFalse(self.binary("out/app")["cudart"])
        self.prewarm("out/app", arch="T4 L4", env={"CUKILN_NVRTC": str(NVRTCS / "13.4")})
        for sm, size in ((75, 1), (89, 80)):
            result = self.app(sm, "out/app", CUKILN_JIT="off", CUKILN_BUNDLES="k.db")
            self.assertEqual(result.stdout, f"cudaSuccess {size}\n", result.stderr)

    def test_two_libraries(self):
        kernels = "template <class T> __global__ void shared(T) {}\n__global__ void in_a();\n"
        self.write(
            "a.cu", kernels + "__global__ void in_a() { }\nvoid a() { shared<<<1, 1>>>(1); }"
        )
        self.write(
            "b.cu", kernels + "void b() { shared<<<1, 1>>>(1); }\nvoid c() { in_a<<<1, 1>>>(); }"
        )
        self.write(
            "main.cpp", "void a(), b(), c();\nint main(int n, char **) { a(); n > 1 ? c() : b(); }"
        )
        old_ways = "-device-entity-has-hidden-visibility=false -static-global-template-stub=false"
        flags = f"-shared -Xcompiler=-fPIC {old_ways if self.oldest >= 75 else ''}"
        script = f"nvcc {flags} a.cu -o liba.so && nvcc {flags} b.cu -o libb.so"
        self.build("--arch", "H100", "sh", "-c", script)
        self.call("g++", "main.cpp", "-L.", "-la", "-lb", "-Wl,-rpath,.", "-o", "app")
        self.assertRegex(
            self.app(90, CUKILN_LOG="debug").stderr, "(?s)loading ./liba.*loading ./libb"
        )
        result = self.call("./app", "across", env={"FAKE_CUDA_GPUS": "90:H100"})
        self.assertIn("from another library than its own", result.stderr)

    def test_pytorchs_check_clears_our_error(self):
        self.write("c10.cpp", C10)
        self.write("main.cpp", C10 + USES_C10)
        self.call("g++", "-shared", "-fPIC", "-DDEFINE", "c10.cpp", "-o", "libc10_cuda.so")
        link = "-L. -Wl,--no-as-needed,-rpath,. -lc10_cuda -lcudart"
        self.build("sh", "-c", f'g++ -I"$CUDA_HOME/include" main.cpp {link} -o app')
        self.assertEqual(self.app(90).stdout, "invalid device ordinal, then 0\n")


if __name__ == "__main__":
    main()

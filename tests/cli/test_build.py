"""`cukiln build`: its usage, the variants that it makes, and the link."""

import signal
import time

from support import CUKILN, FILL, BuildCase, main

NEEDS_AMPERE = '__global__ void wait() { asm volatile("cp.async.wait_all;"); }\n'


class Usage(BuildCase):
    def test_output_and_status_pass_through(self):
        env = {"CUKILN_CACHE": str(self.shared)}
        script = "echo out; echo err >&2; exit 7"
        result = self.cukiln("build", "--", "sh", "-c", script, status=7, env=env)
        self.assertEqual((result.stdout, result.stderr), ("out\n", "err\n"))
        self.assertEqual(self.build("sh", "-c", script, status=7)["exit_status"], 7)
        self.assertIn("no-such-command", self.build("no-such-command", status=127)["error"])

    def test_the_commands_words_are_its_own(self):
        words = ["--json", "--arch", "a b", "$HOME", "", "redis://user:secret@host"]
        output = self.build("--", "printf", "<%s>", *words)["output"]
        self.assertIn("".join(f"<{word}>" for word in words), output)
        self.assertIn("compiled no CUDA source", output)

    def test_a_stop_reaches_the_command(self):
        script = 'echo "$CUKILN_BUILD_FOLDER" >note; mv note started; exec sleep 60'
        env = {"CUKILN_CACHE": str(self.shared)}
        process = self.start(CUKILN, "build", "sh", "-c", script, env=env)
        while not (self.folder / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        self.finish(process, 128 + signal.SIGTERM)
        self.assertFalse((self.folder / (self.folder / "started").read_text().strip()).exists())

    def test_the_environment(self):
        script = (
            'echo "$TORCH_CUDA_ARCH_LIST|$CUDAARCHS|$FORCE_CUDA"; ls "$CUDA_HOME"/include/cuda.h'
        )
        output = self.build("sh", "-c", script, env={"TORCH_CUDA_ARCH_LIST": "8.6 9.0a"})["output"]
        self.assertRegex(output, r"8\.0;9\.0;9\.0a\+PTX\|[\d;]*80;90;90a\|1")

    def test_bad_usage_and_missing_tools(self):
        self.assertIn("name the command", self.build(status=2)["error"])
        self.assertIn("T5", self.build("--arch", "T5", "true", status=2)["error"])
        if self.oldest > 35:
            error = self.build("--arch", "3.5", "true", status=1)["error"]
            self.assertIn("can't compile for sm_35", error)
        error = self.build("true", env={"CUDACXX": "", "CUDA_HOME": "/nowhere"}, status=1)["error"]
        self.assertRegex(error, "(?s)/nowhere.*pip install.*conda install")


class Variants(BuildCase):
    def compile(self, source, *flags, before=(), **options):
        self.write("a b.cu", source)
        report = self.build(*before, "--", "nvcc", "-c", "a b.cu", "-o", "a.o", *flags, **options)
        return report, options.get("status") or self.variants("a.o")

    def test_an_old_list_gives_way_to_the_generations(self):
        self.write("old.rsp", '-gencode "arch=compute_37,code=[sm_37,compute_37]"\r\n')
        report, variants = self.compile(
            "int32_t unused;\n" + FILL,
            *("-gencode", "arch=compute_30,code=sm_30", "--options-file", "old.rsp"),
            env={"NVCC_APPEND_FLAGS": "-include cstdint -gencode=arch=compute_20,code=sm_20"},
        )
        self.assertEqual(variants[-2:], ["80", "90"])
        self.assertEqual(self.binary("a.o")["archs"][0], f"compute_{self.oldest}")
        self.assertEqual((report["compiled"], report["notes"]), (["a b.cu"], []))

    def test_a_threshold_in_a_header_gets_a_variant(self):
        self.write(
            "inc/ada.h",
            "#if __CUDA_ARCH__ >= ADA\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n",
        )
        flags = ["-isystem", "inc", "-DADA=890", "-arch=sm_80"]
        report, variants = self.compile(
            "#include <ada.h>\n" + FILL.replace("= value", "= VALUE"), *flags
        )
        self.assertEqual(variants, ["80", "89", "90"])
        self.assertIn("start at sm_80", report["notes"][0])

    def test_an_arch_that_can_not_be_assembled_is_skipped(self):
        report, variants = self.compile(NEEDS_AMPERE, "-arch=sm_75")
        self.assertEqual(variants, ["80", "90"])
        self.assertRegex(report["notes"][0], "not built for sm_75.*requires .target sm_80")

    def test_the_next_arch_stands_in_for_one_that_fails(self):
        source = "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 860\n#error too old\n#endif\n"
        report, variants = self.compile(source + FILL, "-arch=sm_80")
        self.assertEqual(variants, ["86", "90"])
        self.assertRegex(report["notes"][0], "not built for sm_80.*too old")

    def test_a_mistake_is_reported_once_and_leaves_no_object(self):
        source = '__global__ void k() { asm("nonsense;"); }'
        report, _ = self.compile(source, before=["--arch", "T4 A10"], status=1)
        self.assertEqual((report["output"].count("nonsense"), report["notes"]), (1, []))
        self.assertFalse((self.folder / "a.o").exists())

    def test_arch_features_are_kept(self):
        flags = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a"]
        self.assertEqual(self.compile(FILL, *flags)[1], ["80", "90a"])

    def test_a_mistake_in_an_arch_features_variant_stands(self):
        source = "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#error mine\n#endif\n" + FILL
        report, _ = self.compile(source, "-arch=sm_90a", before=["--arch", "H100"], status=255)
        self.assertIn("#error mine", report["output"])

    def test_what_only_assembling_shows(self):
        source = "extern __device__ int absent();\n__global__ void k(int *x) { *x = absent(); }"
        report, _ = self.compile(source, before=["--arch", "T4"], status=1)
        self.assertIn("Unresolved extern function", report["output"])

    def test_a_kernel_that_is_empty_on_one_arch_is_noted(self):
        source = "__global__ void k(int *x) {\n#if __CUDA_ARCH__ >= 800\n*x = 1;\n#endif\n}\n"
        flags = ["-maxrregcount=32", "-Werror", "all-warnings"]
        report, variants = self.compile(FILL + source, *flags, before=["--arch", "T4 H100"])
        self.assertEqual(variants, ["75", "90"])
        self.assertRegex(report["notes"][0], "_Z1kPi does nothing on sm_75.* code for sm_90")

    def test_sources_of_one_name_and_standard_input(self):
        self.write("a/k.cu", "int first;\n")
        self.write("b/k.cu", "int second;\n")
        script = "nvcc -lib a/k.cu b/k.cu -o k.a && echo 'int third;' | nvcc -x cu -c - -o c.o"
        self.build("--arch", "T4", "sh", "-c", script)
        self.assertRegex(self.call("nm", "k.a", "c.o").stdout, "(?s)first.*second.*third")

    def test_arch_narrows(self):
        self.assertEqual(self.compile(FILL, before=["--arch", "T4 A10"])[1], ["75", "86"])

    def test_device_code_alone_is_left_as_asked(self):
        self.write("a.cu", FILL)
        self.build("nvcc", "-cubin", "-arch=sm_86", "a.cu")
        self.assertEqual(self.binary("a.cubin")["archs"], ["sm_86"])


class Linking(BuildCase):
    def link(self, source, *flags, before=(), **options):
        self.write("a.cpp", "#include <cuda_runtime_api.h>\n" + source)
        script = 'g++ -shared -fPIC -I"$CUDA_HOME/include" -L"$CUDA_HOME/lib64" "$@" -o a.so'
        return self.build(*before, "sh", "-c", script, "sh", *flags, **options)

    def symbols(self):
        return self.call("nm", "-D", "a.so").stdout

    def test_the_runtime_is_inside_and_hidden(self):
        source = "int f(void **p) { return cudaMalloc(p, 1) + cudaMemset(*p, 0, 1); }"
        for flags in (
            ["-lcudart", "a.cpp"],
            ["a.cpp", "-Wl,-Bstatic,-l,cudart_static,-Bdynamic"],
            ["a.cpp", "-lcudart_static", "-lcudart", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
        ):
            self.assertEqual(self.link(source, *flags)["linked"], ["a.so"])
            self.assertNotRegex(self.symbols(), "cuda|cukiln|sqlite")
            self.assertFalse(self.binary("a.so")["cudart"])

    def test_a_missing_function_stops_the_link_unless_nvidias_may_serve(self):
        source = "int f() { return cudaUserObjectRetain(0, 1) + cudaFree(0); }"
        (note,) = self.link(source, "-lcudart", "a.cpp", status=1)["notes"]
        self.assertRegex(note, "lacks cudaUserObjectRetain.*--with-cudart")

        self.link(source, "a.cpp", "-lcudart", before=["--with-cudart"])
        self.assertRegex(self.symbols(), "U cudaUserObjectRetain")
        self.assertNotIn("cudaFree", self.symbols())
        self.assertRegex(self.binary("a.so")["cudart"], "^libcudart.so")

        source = "int f() { return cudaGraphMemcpyNodeSetParamsToSymbol(0, 0, 0, 0, 0, {}); }"
        (note,) = self.link(source, "a.cpp", "-lcudart", before=["--with-cudart"], status=1)[
            "notes"
        ]
        self.assertIn("only if NVIDIA's runtime has the kernels", note)


if __name__ == "__main__":
    main()

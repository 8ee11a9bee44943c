"""prewarm, verify and doctor, given what `cukiln build` made."""

import shutil
import zipfile

from support import CALLBACK, CALLER, FILL, NVCC, NVRTCS, BuildCase, main

DIVIDE = "__global__ void divide(double *x) { x[0] = sin(x[1]) / x[2]; }\n"


class Fleet(BuildCase):
    def setUp(self):
        super().setUp()
        self.env["CUKILN_NVRTC"] = str(NVCC.resolve().parent / "ptxas")
        if not (self.shared / "ext.so").exists():
            sources = {"a.cu": FILL, "b.cu": DIVIDE, "no_kernel.cu": "__device__ int alone;\n"}
            self.shared_library(sources, "-Xptxas=-O1", "-o", self.shared / "ext.so")
        (self.folder / "pkg").mkdir()
        shutil.copy(self.shared / "ext.so", self.folder / "pkg")

    def shared_library(self, sources, *flags):
        paths = [self.write(name, text).name for name, text in sources.items()]
        self.build("--arch", "A100", "nvcc", "-shared", "-Xcompiler=-fPIC", *paths, *flags)

    def wheel(self):
        with zipfile.ZipFile(self.folder / "p'kg 1.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.write(self.folder / "pkg/ext.so", "pkg/é.so")
            wheel.write(shutil.which("true"), "pkg/other")
            wheel.writestr("pkg/__init__.py", "")
        return "p'kg 1.whl"

    def test_a_file_a_folder_and_a_wheel_are_the_same_programs(self):
        report = self.prewarm("pkg/ext.so", arch="A100 H100")
        self.assert_counts(report, compiled=6)
        self.assertEqual(report["warnings"], [])
        for path in ("pkg", self.wheel(), "."):
            self.assert_counts(self.prewarm(path, arch="A100 H100"), cached=6)
            self.assertEqual(self.json("verify", "k.db", path, "--arch", "A10 H100")["missing"], 0)
        self.json("verify", "k.db", "--arch", "H100")
        self.json("verify", "k.db", "pkg", "--arch", "B200", status=1)
        self.json("verify", ".", "--arch", "B200", status=1)
        self.assert_counts(self.prewarm("--from", "k.db", arch="8.9", bundle="more.db"), compiled=3)

    def test_the_cubin_has_the_instructions_of_nvccs_own(self):
        self.prewarm("pkg", arch="H100")
        flags = ["-Xptxas=-O1", "-gencode=arch=compute_80,code=sm_90"]
        self.call(NVCC, "-cubin", self.write("b.cu", DIVIDE), *flags)
        dump = self.call("readelf", "-x", ".text._Z6dividePd", "b.cubin").stdout
        words = [line[13:48] for line in dump.splitlines() if line.startswith("  0x")]
        code = bytes.fromhex("".join(words))
        self.assertGreater(len(code), 1000)
        # SQLite cuts a long value into pages, so look for most of its pieces.
        bundle = (self.folder / "k.db").read_bytes()
        found = [code[at : at + 64] in bundle for at in range(0, len(code), 64)]
        self.assertGreater(sum(found), 0.9 * len(found))

    def test_ptxas_is_found_in_a_toolkit_whose_lib64_is_a_link(self):
        (self.folder / "cuda/targets/x86_64-linux/lib").mkdir(parents=True)
        (self.folder / "cuda/lib64").symlink_to("targets/x86_64-linux/lib")
        (self.folder / "cuda/bin").symlink_to(NVCC.resolve().parent)
        self.assert_counts(self.prewarm("pkg", env={"CUKILN_NVRTC": "cuda"}), compiled=3)

    def test_a_linker_serves_with_a_warning_and_no_tool_is_explained(self):
        report = self.prewarm("pkg", env={"CUKILN_NVRTC": str(NVRTCS / "13.4")})
        self.assertIn("can be slower than nvcc's", report["warnings"][0])
        report = self.prewarm("pkg", bundle="b.db", env={"CUKILN_NVRTC": "/nowhere"}, status=1)
        self.assertIn("which has ptxas", report["steps"][0]["message"])

    def test_all_starts_at_the_extensions_oldest_arch(self):
        report = self.prewarm("pkg", arch="all-major")
        self.assertEqual((report["failed"], report["skipped"] > 0), (0, True))
        self.json("verify", "k.db", "pkg", "--arch", "all-major")
        self.assertIn("no code for sm_75", self.prewarm("pkg", arch="T4", status=1)["error"])

    def test_a_bundle_of_another_build_does_not_verify(self):
        self.prewarm("pkg")
        self.shared_library({"a.cu": FILL.replace("= value", "= -value")}, "-o", "new.so")
        error = self.json("verify", "k.db", "new.so", "--arch", "A100", status=1)["error"]
        self.assertIn("the bundle does not have this program", error)

    def test_with_no_bundle_the_driver_must_do(self):
        self.json("verify", self.wheel(), "--arch", "A100 H100 B200")
        error = self.json("verify", "pkg", "--arch", "T4", status=1)["error"]
        self.assertIn("no code for sm_75", error)
        error = self.json("verify", "pkg", "--arch", "A100", "--driver", "11.0", status=1)["error"]
        self.assertIn("upgrade the driver", error)

    def test_doctor(self):
        def verdict(path, status=0, **env):
            report = self.json("doctor", path, "--arch", "H100", status=status, env=env)
            (binary,) = report["binaries"]
            return binary["path"], binary["verdicts"][0]["reason"]

        self.assertRegex(" ".join(verdict("pkg")), "^pkg/ext.so .*made from its PTX")
        self.assertEqual(verdict(self.wheel())[0], "p'kg 1.whl/pkg/é.so")
        self.assertIn("the JIT is off", verdict("pkg", 1, CUKILN_JIT="off")[1])
        self.prewarm("pkg", arch="H100")
        self.assertIn(
            "a bundle has all", verdict("pkg", CUKILN_JIT="off", CUKILN_BUNDLES="k.db")[1]
        )

    def test_relocatable_code_is_one_program(self):
        self.shared_library({"c.cu": CALLER, "d.cu": CALLBACK}, "-rdc=true", "-o", "rdc.so")
        report = self.prewarm("rdc.so", env={"CUKILN_NVRTC": str(NVRTCS / "13.4")})
        self.assertEqual([step["program"] for step in report["steps"]], ["rdc.so#rdc"])
        self.assertEqual(self.variants("rdc.so"), ["80"])

    def test_what_is_no_extension(self):
        self.write("a.cu", FILL)
        self.call(NVCC, "-shared", "-Xcompiler=-fPIC", "a.cu", "-o", "plain.so")
        self.assertIn("cukiln build", self.prewarm("plain.so", status=1)["error"])
        self.write("cut.whl", (self.folder / self.wheel()).read_bytes()[:5000])
        self.assertIn("not a zip file", self.prewarm("cut.whl", status=1)["error"])
        (self.folder / "empty").mkdir()
        self.assertIn("no library", self.json("doctor", "empty", status=1)["error"])


if __name__ == "__main__":
    main()

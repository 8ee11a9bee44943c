"""What the command's tests share. CMakeLists.txt sets the variables in capitals."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])
BUILD = Path(os.environ["BUILD"])
NVRTCS = Path(os.environ["NVRTCS"])
CMAKE = os.environ["CMAKE"]
NVCC = Path(os.environ["NVCC"])
CUKILN = BUILD / "bin" / "cukiln"
FAKE_DRIVER = BUILD / "tests" / "fake"

FILL = "__global__ void fill(float *out, float value) { out[threadIdx.x] = value; }\n"
SCALE = "template <class T> __global__ void scale(T *x, T a) { x[threadIdx.x] *= a; }\n"
CALLER = (
    "__device__ float transform(float);\n__global__ void map(float *x) { *x = transform(*x); }\n"
)
CALLBACK = "__device__ float transform(float x) { return x * x + 1; }\n"


def nvrtc(*versions):
    return ":".join(str(NVRTCS / version) for version in versions)


class Case(unittest.TestCase):
    """Runs in a scratch folder, on a machine with NVRTC 12.9 and a driver but no GPU."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        ours = ("CUKILN_", "FAKE_CUDA_", "CUDA", "TORCH_", "XDG_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        self.env.update(
            HOME=str(self.folder),
            CUKILN_CACHE=str(self.folder / "cache"),
            CUKILN_NVRTC=nvrtc("12.9"),
            LD_LIBRARY_PATH=str(FAKE_DRIVER),
            FAKE_CUDA_GPUS="",
        )

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def start(self, *command, env=(), **options):
        defaults = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            command,
            env={**self.env, **dict(env)},
            encoding="utf-8",
            errors="surrogateescape",
            **{**defaults, **options},
        )

    def finish(self, process, status=0):
        out, err = process.communicate()
        shown = f"{process.args}\n{out}\n{err}"
        self.assertEqual(process.returncode, status, shown)
        # A sanitizer's exit status is 1 too.
        self.assertNotRegex(err or "", "Sanitizer|runtime error:")
        return subprocess.CompletedProcess(process.args, status, out, err)

    def call(self, *command, status=0, **options):
        return self.finish(self.start(*command, **options), status)

    def cukiln(self, *args, **options):
        return self.call(CUKILN, *args, **options)

    def parse(self, result):
        """All of stdout is one document in strict UTF-8, which agrees with the exit status."""
        document = json.loads(result.stdout.encode())
        if result.returncode or isinstance(document, dict):
            self.assertEqual(document["ok"], result.returncode == 0)
        if result.returncode:
            self.assertTrue(document["error"])
            self.assertRegex(document["status"], "^CUKILN_ERROR_")
        return document

    def json(self, *args, **options):
        return self.parse(self.cukiln(*args, "--json", **options))

    def prewarm(self, *args, arch="8.0", bundle="k.db", **options):
        return self.json("prewarm", *args, "--arch", arch, "-o", bundle, **options)

    def assert_counts(self, report, compiled=0, cached=0, skipped=0, failed=0):
        counts = [report[key] for key in ("compiled", "cached", "skipped", "failed")]
        self.assertEqual(counts, [compiled, cached, skipped, failed], report)

    def contents(self, store="k.db"):
        """The (arch, kernel) pairs in a store."""
        images = self.json("ls", store)
        return sorted((i["arch"], k["name"]) for i in images for k in i["kernels"])

    def install(self):
        prefix = self.folder / "prefix"
        self.call(CMAKE, "--install", BUILD, "--prefix", prefix)
        return prefix


class BuildCase(Case):
    """For `cukiln build`. The tests share a cache, so that they make its toolkit once."""

    cache = tempfile.TemporaryDirectory()
    shared = Path(cache.name).resolve()

    @classmethod
    def setUpClass(cls):
        if not NVCC.is_file():
            raise unittest.SkipTest("there is no nvcc")
        listed = subprocess.check_output([NVCC, "--list-gpu-arch"], text=True).split()
        cls.oldest = min(int(name.removeprefix("compute_")) for name in listed)

    def setUp(self):
        super().setUp()
        self.env["CUDACXX"] = str(NVCC)

    def build(self, *args, env=(), **options):
        """Gives the JSON document, with all that the command wrote as its "output"."""
        env = {"CUKILN_CACHE": str(self.shared), **dict(env)}
        result = self.cukiln("build", "--json", *args, env=env, **options)
        return {**self.parse(result), "output": result.stderr}

    def binary(self, path):
        result = self.start(CUKILN, "doctor", path, "--arch", "H100", "--json").communicate()
        return json.loads(result[0])["binaries"][0]

    def variants(self, path):
        """Those from sm_75 up, which every nvcc has."""
        names = [arch.removeprefix("compute_") for arch in self.binary(path)["archs"]]
        return [name for name in names if int(name.rstrip("af")) >= 75]


def main():
    """Reports skips as the C tests do."""
    for version in ("11.8", "12.9", "13.0", "13.4"):
        if not (NVRTCS / version).is_dir():
            print(f"skipped: NVRTC {version} is not in {NVRTCS}")
            sys.exit(77)
    result = unittest.main(exit=False).result
    for test, reason in result.skipped:
        print(f"skipped: {test}: {reason}")
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)

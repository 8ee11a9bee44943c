"""An ordinary PyTorch extension, which knows nothing of cukiln. Build it for every GPU with:

cukiln build -- pip install --no-build-isolation .
"""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="bucket-sums",
    version="1.0",
    ext_modules=[CUDAExtension("bucket_sums", ["bindings.cpp", "bucket_sums.cu"])],
    cmdclass={"build_ext": BuildExtension},
)

"""Uses examples/unchanged_extension, as `cukiln build` made it, beside PyTorch on a GPU."""

import ctypes
import threading

import torch

import bucket_sums  # isort: skip

NOT_INITIALIZED = 3
count = ctypes.c_int()
assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(count)) == NOT_INITIALIZED

buckets = torch.arange(1000, device="cuda") % 10


def check(dtype):
    ones = torch.ones(1000, dtype=dtype, device="cuda")
    assert bucket_sums.bucket_sums(ones, buckets, 10).tolist() == [100] * 10


for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
    check(dtype)

# The kernel must wait for slow work on PyTorch's current stream.
with torch.cuda.stream(torch.cuda.Stream()):
    values = torch.zeros(1000, device="cuda")
    torch.cuda._sleep(50_000_000)
    values += 2
    assert bucket_sums.bucket_sums(values, buckets, 10).tolist() == [200] * 10

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    sums = bucket_sums.bucket_sums(values, buckets, 10)
values.fill_(3)
graph.replay()
assert sums.tolist() == [300] * 10

results = []
thread = threading.Thread(target=lambda: results.append(check(torch.float32)))
thread.start()
thread.join()
assert results == [None]

# An error is reported once, and not again by the next good launch.
try:
    bucket_sums.bucket_sums(values, buckets, 10, threads=4096)
    raise AssertionError("the launch did not fail")
except RuntimeError as error:
    assert "invalid" in str(error), error
check(torch.float32)

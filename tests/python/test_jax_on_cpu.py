"""With the real JAX and no GPU: XLA's CPU backend calls our handler, which the fake driver serves.

No kernel runs, so these check what is launched and not what is computed.
"""

import ctypes
import importlib
import shutil
import struct
import sys
import types

import cukiln
import pytest
from stand_ins import capsule_pointer
from support import SAXPY, last_launch, needs_fake, run

pytestmark = [needs_fake, pytest.mark.skipif(not shutil.which("c++"), reason="needs a compiler")]
saxpy = cukiln.Program(SAXPY)["saxpy<float>"]
N = 1000

# The CPU backend has no stream to give, so this passes each call on with the default one.
# Operators refuse host memory, so with `memory` set, each array is swapped for a part of that.
ADAPTER = """
#include "xla/ffi/api/c_api.h"
extern "C" {
XLA_FFI_Handler *ours;
int calls;
char *memory;
XLA_FFI_Error *adapter(XLA_FFI_CallFrame *frame)
{
    if (frame->extension_start)
        return ours(frame);
    XLA_FFI_CallFrame copy = *frame;
    XLA_FFI_Api api = *frame->api;
    api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args *args) -> XLA_FFI_Error * {
        args->stream = nullptr;
        return nullptr;
    };
    copy.api = &api;
    char *next = memory;
    for (int i = 0; memory && i < copy.args.size; i++, next += 1 << 20)
        static_cast<XLA_FFI_Buffer *>(copy.args.args[i])->data = next;
    for (int i = 0; memory && i < copy.rets.size; i++, next += 1 << 20)
        static_cast<XLA_FFI_Buffer *>(copy.rets.rets[i])->data = next;
    calls++;
    return ours(&copy);
}
}
"""


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    ffi = pytest.importorskip("jax.ffi")
    folder = tmp_path_factory.mktemp("adapter")
    source, built = folder / "adapter.cpp", folder / "adapter.so"
    source.write_text(ADAPTER)
    run("c++", "-std=c++17", "-shared", "-fPIC", "-I", ffi.include_dir(), source, "-o", built)
    library = ctypes.CDLL(str(built))
    handler = capsule_pointer(cukiln._core.xla_handler(), None)
    ctypes.c_void_p.in_dll(library, "ours").value = handler
    ffi.register_ffi_target("cukiln_call", ffi.pycapsule(library.adapter), platform="cpu")
    return library


@pytest.fixture
def calls(adapter):
    count = ctypes.c_int.in_dll(adapter, "calls")
    count.value = 0
    return count


@pytest.fixture
def on_gpu(adapter):
    buffer, memory = cukiln.Buffer(16 << 20), ctypes.c_void_p.in_dll(adapter, "memory")
    memory.value = buffer.__cuda_array_interface__["data"][0]
    yield
    memory.value = None


@pytest.fixture
def jax(adapter):
    import jax

    with jax.default_device(jax.devices("cpu")[0]):
        yield jax


def add(y, x):
    return cukiln.jax.launch(saxpy, 4, 256, y, x, 2.0, N)


def launched_with():
    launch = last_launch()
    return struct.unpack("<QQfQ", b"".join(map(launch.argument, range(4))))


@pytest.mark.parametrize("jit", [False, True])
def test_kernel_gets_its_arguments(jax, jit):
    y, x = jax.numpy.full(N, 7.0), jax.numpy.ones(N)
    result = (jax.jit(add) if jit else add)(y, x).block_until_ready()
    assert launched_with() == (result.unsafe_buffer_pointer(), x.unsafe_buffer_pointer(), 2, N)
    assert result.unsafe_buffer_pointer() != y.unsafe_buffer_pointer()
    assert result.tolist() == [7] * N


def test_new_result(jax):
    x = jax.numpy.ones(N)
    result = jax.jit(lambda x: add(jax.ShapeDtypeStruct(x.shape, x.dtype), x))(x)
    result.block_until_ready()
    assert launched_with() == (result.unsafe_buffer_pointer(), x.unsafe_buffer_pointer(), 2, N)


def test_numpy_arrays_and_constants(jax):
    import numpy

    x = numpy.ones(N, "float32")
    assert jax.jit(lambda: add(x * 7, x))().tolist() == [7] * N
    assert jax.jit(lambda: add(jax.numpy.asarray(x * 7), jax.numpy.asarray(x)))()[0] == 7
    for argument in (x, jax.numpy.asarray(x)):
        assert jax.checkpoint(add)(argument, argument).tolist() == [1] * N


def test_vmap_launches_for_each_item(jax, calls):
    y = jax.numpy.arange(3.0)[:, None] * jax.numpy.ones(N)
    assert jax.jit(jax.vmap(add, (0, None)))(y, y[0])[:, 0].tolist() == [0, 1, 2]
    assert calls.value == 3


def test_lowers_for_cuda(jax):
    x = jax.ShapeDtypeStruct((N,), "float32")
    text = jax.jit(add).trace(x, x).lower(lowering_platforms=("cuda",)).as_text()
    assert "@cukiln_call" in text and "operand_index = 0" in text


def test_errors(jax):
    x = jax.numpy.ones(N)
    with pytest.raises(TypeError, match=r"use cukiln\.jax"):
        jax.jit(lambda x: saxpy.launch(4, 256, x, x, 2.0, N))(x)
    with pytest.raises(TypeError, match=r"\(a\).*static"):
        jax.jit(lambda x: cukiln.jax.launch(saxpy, 4, 256, x, x, x[0], N))(x)
    with pytest.raises(Exception, match="4096"):
        cukiln.jax.launch(saxpy, 1, 4096, x, x, 2.0, N).block_until_ready()


def test_operators(jax, calls, on_gpu):
    np, ours = jax.numpy, cukiln.jax
    assert jax.jit(lambda p: ours.sample(p, 8))(np.ones((2, 100, 3))).block_until_ready().size == 16
    nms = jax.jit(lambda c: ours.nms(np.ones((3, 4)), np.ones(3), 0.5, classes=c))
    assert nms(np.arange(3))[0].block_until_ready().shape == (3,)
    assert calls.value == 2


@pytest.mark.parametrize("jit", [False, True])
def test_gradient(jax, calls, on_gpu, jit):
    import numpy

    features, picks = jax.numpy.ones((1, 4, 50)), numpy.zeros((1, 30, 3), "int32")
    grad = jax.grad(lambda f: jax.numpy.sin(cukiln.jax.gather(f, picks)).sum())
    assert (jax.jit(grad) if jit else grad)(features).block_until_ready().shape == features.shape
    assert calls.value == 2


def test_old_jax_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(__version__="0.4.38"))
    monkeypatch.delitem(sys.modules, "cukiln.jax", raising=False)
    monkeypatch.setattr(cukiln, "_xla", None, raising=False)
    with pytest.raises(ImportError, match=r"needs JAX 0\.5 or later, and this is 0\.4\.38"):
        importlib.import_module("cukiln.jax")

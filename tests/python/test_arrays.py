"""Each way of reading an array, and the choice of device and stream, with stand-in arrays."""

import contextlib
import gc
import sys
import types

import cukiln
import pytest
import stand_ins
from support import SAXPY, address_received, counts, last_launch, needs_fake, received

pytestmark = needs_fake
saxpy = cukiln.Program(SAXPY)["saxpy<float>"]

PROTOCOLS = {
    "interface": stand_ins.InterfaceArray,
    "dlpack": stand_ins.DlpackArray,
    "old dlpack": stand_ins.OldDlpackArray,
}
TORCHES = {"torch": 1, "old torch": None, "future torch": 2}
FRAMEWORKS = [*TORCHES, "cupy"]


@pytest.fixture
def install(monkeypatch):
    """Gives a kind of array, and the module that it makes importable for it."""

    def install_kind(name):
        if name in PROTOCOLS:
            return PROTOCOLS[name], None
        module = stand_ins.cupy() if name == "cupy" else stand_ins.torch(TORCHES[name])
        monkeypatch.setitem(sys.modules, name.split()[-1], module)
        return module.ndarray if name == "cupy" else module.Tensor, module

    return install_kind


@pytest.mark.parametrize("name", [*PROTOCOLS, *FRAMEWORKS])
def test_reads_and_checks(install, name):
    kind, _ = install(name)
    array, strided = kind(), kind(strided=True)
    assert address_received("float*", array) == array.address
    assert address_received("float*", strided, strided=True) == strided.address
    with pytest.raises(ValueError, match=r"argument 2 \(x\).* not C-contiguous"):
        saxpy.launch(1, 1, array, strided, 1, 1)
    with pytest.raises(TypeError, match=r"\(x\).* of float32, got one of int32"):
        saxpy.launch(1, 1, array, kind(integer=True), 1, 1)
    if name != "cupy":
        with pytest.raises(TypeError, match=r"\(x\).* on the CPU"):
            saxpy.launch(1, 1, array, kind(on_host=True), 1, 1)


@pytest.mark.parametrize("name", [*PROTOCOLS, *FRAMEWORKS])
def test_runs_on_the_arrays_device(install, name):
    kind, _ = install(name)
    for device in (1, 2, 0):
        saxpy.launch(1, 1, kind(device), kind(device), 1, 1)
        assert last_launch().device == device
        assert cukiln.device_info().ordinal == 0
    with pytest.raises(ValueError, match=r"\(x\).* on GPU 1, but the work is for GPU 0"):
        saxpy.launch(1, 1, kind(0), kind(1), 1, 1)
    with pytest.raises(ValueError, match=r"\(y\).* on GPU 0, but the work is for GPU 1"):
        saxpy.launch(1, 1, kind(0), None, 1, 1, device=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: stand_ins.InterfaceArray(read_only=True),
        lambda: stand_ins.DlpackArray(read_only=True),
        stand_ins.JaxArray,
    ],
)
def test_read_only(make):
    array = make()
    assert address_received("const float*", array) == array.address
    with pytest.raises(ValueError, match=r"\(y\).* read-only"):
        saxpy.launch(1, 1, array, array, 1, 1)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_current_stream(install, name):
    kind, module = install(name)
    current, given = cukiln.Stream(), cukiln.Stream()
    module.current = current.handle
    waits = counts().stream_waits
    for array in (kind(), cukiln.Buffer(4), None):
        saxpy.launch(1, 1, array, array, 1, 1)
        assert last_launch().stream == current.handle
        for stream, handle in ((given, given.handle), (given.handle, given.handle), (0, 0)):
            saxpy.launch(1, 1, array, array, 1, 1, stream=stream)
            assert last_launch().stream == handle
    assert counts().stream_waits == waits


@pytest.mark.parametrize("moved", ["torch", "cupy"])
def test_two_frameworks_streams_are_ordered(install, moved):
    (tensor, _), (array, _) = install("torch"), install("cupy")
    stream = cukiln.Stream()
    sys.modules[moved].current = stream.handle
    waits = counts().stream_waits
    saxpy.launch(1, 1, tensor(), array(), 1, 1)
    assert (last_launch().stream, counts().stream_waits) == (stream.handle, waits + 2)


def test_interface_stream():
    array, theirs, ours = stand_ins.InterfaceArray(), cukiln.Stream(), cukiln.Stream()
    array.stream = theirs.handle
    waits = counts().stream_waits
    saxpy.launch(1, 1, array, array, 1, 1)
    assert (last_launch().stream, counts().stream_waits) == (theirs.handle, waits)
    saxpy.launch(1, 1, array, array, 1, 1, stream=ours)
    assert (last_launch().stream, counts().stream_waits) == (ours.handle, waits + 2)


def test_dlpack_is_told_the_stream():
    array, stream = stand_ins.DlpackArray(), cukiln.Stream()
    received("float*", array)
    assert array.asked_for == 1
    received("float*", array, stream=stream)
    assert array.asked_for == stream.handle


@pytest.mark.parametrize("kind", [stand_ins.DlpackArray, stand_ins.OldDlpackArray])
def test_managed_memory_suits_any_gpu(kind):
    managed = kind()
    managed.tensor.device_type = 13
    for arrays, device in (
        ((managed, kind(1)), None),
        ((kind(1), managed), None),
        ((managed,) * 2, 1),
    ):
        saxpy.launch(1, 1, *arrays, 1, 1, device=device)
        assert last_launch().device == 1
    assert address_received("float*", managed) == managed.address
    assert last_launch().device == 0


def test_an_operator_on_managed_memory_runs_beside_its_other_arrays():
    features, index = stand_ins.DlpackArray(), stand_ins.DlpackArray(1, integer=True)
    features.tensor.device_type = 13
    features.shape, index.shape = (4, 2, 2), (4, 4)
    assert cukiln.ops.gather(features, index).device == last_launch().device == 1


def test_stream_of_another_device():
    with pytest.raises(cukiln.InvalidError, match="the stream is on GPU 1"):
        received("float*", cukiln.Buffer(4), stream=cukiln.Stream(1))


def test_unknown_dlpack_version():
    array = stand_ins.DlpackArray()
    array.major = 2
    with pytest.raises(TypeError, match=r"\(value\).* DLPack version 2"):
        received("float*", array)


def test_producers_error_is_the_cause():
    class Deleted(stand_ins.DlpackArray):
        def __dlpack__(self, **_):
            raise RuntimeError("it was deleted")

    with pytest.raises(TypeError, match=r"\(value\).* it was deleted") as caught:
        received("float*", Deleted())
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_torch_is_not_asked_before_it_starts_cuda(install):
    (_, torch), (_, cupy) = install("torch"), install("cupy")
    torchs, cupys, buffer = cukiln.Stream(), cukiln.Stream(), cukiln.Buffer(4)
    torch.current, cupy.current = torchs.handle, cupys.handle
    for started, stream in ((False, cupys), (True, torchs)):
        torch.cuda.is_initialized = lambda started=started: started
        received("float*", buffer)
        assert last_launch().stream == stream.handle


def test_cupy_that_takes_no_device(install):
    kind, cupy = install("cupy")
    streams, entered = [cukiln.Stream(device=device) for device in (0, 1)], [0]

    @contextlib.contextmanager
    def switch(device):
        entered.append(device)
        yield
        entered.pop()

    cupy.cuda.Device = switch
    cupy.cuda.runtime = types.SimpleNamespace(getDevice=lambda: entered[-1])
    cupy.cuda.get_current_stream = lambda: types.SimpleNamespace(ptr=streams[entered[-1]].handle)
    for device, stream in enumerate(streams):
        received("float*", kind(device))
        assert (last_launch().stream, entered) == (stream.handle, [0])


@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("module", [None, object()], ids=["blocked", "half imported"])
def test_unusable_framework_is_ignored(monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, name, module)
    received("float*", cukiln.Buffer(4))
    assert last_launch().stream == 0


@pytest.mark.parametrize("name", [*PROTOCOLS, *FRAMEWORKS])
def test_launches_leak_no_references(install, name):
    kind, module = install(name)
    array, buffer, stream = kind(), cukiln.Buffer(4), cukiln.Stream()

    def launch_and_count():
        for _ in range(10):
            saxpy.launch([1], (1, 1), array, buffer, 1.5, 1)
            saxpy.launch(1, 1, buffer, buffer, 1.5, 1)
            saxpy.launch(1, 1, array, None, 1.5, 1, stream=stream, device=0)
            with contextlib.suppress(TypeError):
                saxpy.launch(1, 1, array, buffer, array, 1)
        gc.collect()
        held = (array, buffer, stream, saxpy, kind, module or kind)
        return [sys.getrefcount(each) for each in held]

    assert launch_and_count() == launch_and_count()

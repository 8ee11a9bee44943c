"""What the extension asks about other libraries' arrays, scalars, streams and devices.

A framework is never imported here: one whose objects we are given is in sys.modules already.
"""

from __future__ import annotations

import sys

from . import _core
from ._errors import InvalidError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    # Flags, device, DLPack type code, bits, address, stream.
    Description = tuple[int, int, int, int, int, int]

# As in array.h and dlpack.h.
NO_ARRAY, TORCH, OLD_TORCH, CUPY, OTHER = range(5)
CONTIGUOUS, READ_ONLY, ON_HOST, HAS_STREAM, BY_DLPACK = 1, 2, 4, 8, 16
INT, UINT, FLOAT, OPAQUE, BFLOAT, COMPLEX, BOOL = range(7)
FLOAT8_CODES = {"float8_e4m3fn": 10, "float8_e5m2": 12, "float8_e8m0fnu": 14}
CUDA, CUDA_MANAGED = 2, 13
ANY_DEVICE = -1
LEGACY_STREAM = 1

KIND_CODES = {"i": INT, "u": UINT, "f": FLOAT, "c": COMPLEX, "b": BOOL}
DTYPES = {
    "bool": (BOOL, 8),
    **{f"int{bits}": (INT, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (UINT, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (FLOAT, bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": (COMPLEX, bits) for bits in (64, 128)},
    "bfloat16": (BFLOAT, 16),
    **{name: (code, 8) for name, code in FLOAT8_CODES.items()},
}
_DTYPE_NAMES = {code: name for name, code in DTYPES.items()}

# The struct module's letters, by DLPack's code.
_FORMAT_CODES = {
    **dict.fromkeys("bhilqn", INT),
    **dict.fromkeys("BHILQN", UINT),
    **dict.fromkeys("efd", FLOAT),
    **dict.fromkeys(("Zf", "Zd", "F", "D"), COMPLEX),
    "?": BOOL,
}

_HOST_ARRAY = (ON_HOST, ANY_DEVICE, OPAQUE, 0, 0, 0)


def _derives_from(kind: type, *packages: str) -> bool:
    return any(str(base.__module__).partition(".")[0] in packages for base in kind.__mro__)


def _is_subclass(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _exchange_table(kind: type) -> object:
    return getattr(kind, "__dlpack_c_exchange_api__", None)


# ---- Arrays --------------------------------------------------------------------------------------


def classify(kind: type) -> tuple[object, ...]:
    """A type's family, and torch's table of C functions and layout. The extension keeps these."""
    if _is_subclass(kind, "torch", "Tensor"):
        return TORCH, _exchange_table(kind), *_ask_about_torch("layout")
    if issubclass(kind, bytes) or _is_subclass(kind, "numpy", "generic"):
        return NO_ARRAY, None
    if _is_subclass(kind, "cupy", "ndarray"):
        return CUPY, None
    may_be_array = kind.__dictoffset__ or any(
        hasattr(kind, name) for name in ("__dlpack__", "__cuda_array_interface__", "__getattr__")
    )
    return OTHER if may_be_array else NO_ARRAY, None


def dtype_name(dtype: Any) -> str:
    """Such as "float32", from that name or from any framework's type."""
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", None) or dtype
    return str(name).removeprefix("torch.")


def buffer_dtype(view: memoryview) -> str | None:
    """The name of the type of a host buffer's items, or None for records."""
    code = _FORMAT_CODES.get(view.format.lstrip("@=<"), OPAQUE)
    return _DTYPE_NAMES.get((code, view.itemsize * 8))


def dtype_code(dtype: Any) -> tuple[int, int]:
    """The DLPack code and bits of a numpy dtype."""
    opaque = (OPAQUE, dtype.itemsize * 8)
    return DTYPES.get(dtype.name, opaque) if dtype.isnative else opaque


def describe_torch(tensor: Any) -> Description:
    if not tensor.is_cuda:
        return _HOST_ARRAY
    code, bits = DTYPES.get(str(tensor.dtype)[6:]) or (OPAQUE, tensor.element_size() * 8)
    if code == COMPLEX and tensor.is_conj():
        raise ValueError("the tensor is lazily conjugated; call resolve_conj() first")
    flags = CONTIGUOUS if tensor.is_contiguous() else 0
    return flags, tensor.get_device(), code, bits, tensor.data_ptr(), 0


def _is_contiguous(shape: Sequence[int], strides: Sequence[int] | None, size: int) -> bool:
    if strides is None or 0 in shape:
        return True
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent != 1 and stride != size:
            return False
        size *= extent
    return True


def _item_size(interface: Mapping[str, Any]) -> int:
    return int(interface["typestr"][2:].partition("[")[0])


def _describe_interface(interface: Mapping[str, Any]) -> Description:
    if interface.get("mask") is not None:
        raise ValueError("the array has a mask, which a kernel would not see")
    address, read_only = interface["data"]
    order, kind, size = interface["typestr"][0], interface["typestr"][1], _item_size(interface)
    try:
        device = _core.memory_device(address) if address else ANY_DEVICE
    except InvalidError:
        return _HOST_ARRAY
    stream = interface.get("stream")
    flags = (
        (CONTIGUOUS if _is_contiguous(interface["shape"], interface.get("strides"), size) else 0)
        | (READ_ONLY if read_only else 0)
        | (0 if stream is None else HAS_STREAM)
    )
    code = OPAQUE if order == ">" and size > 1 else KIND_CODES.get(kind, OPAQUE)
    return flags, device, code, size * 8, address or 0, stream or 0


def describe(value: Any) -> Description | None:
    """Any other array, or None. DLPack comes first, as it knows bfloat16."""
    if _is_subclass(type(value), "jax.core", "Tracer"):
        raise TypeError("JAX is tracing, as in jax.jit, so there is no array yet; use cukiln.jax")
    if _is_subclass(type(value), "torch.fx", "Proxy"):
        raise TypeError("torch.fx can record only an operator; see cukiln.torch.custom_op")
    own: Description | None = getattr(value, "_cukiln_description", None)
    if own:
        return own
    if hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__"):
        kind, device = value.__dlpack_device__()
        # Any GPU can use managed memory, and DLPack gives it the id 0 wherever it was made.
        if (kind, device) == (CUDA_MANAGED, 0):
            device = ANY_DEVICE
        return (BY_DLPACK, device, OPAQUE, 0, 0, 0) if kind in (CUDA, CUDA_MANAGED) else _HOST_ARRAY
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else _describe_interface(interface)


def shape(value: Any) -> tuple[int, ...] | None:
    """For a value whose `shape` is absent or is no tuple."""
    extents = getattr(value, "shape", None)
    if extents is None:
        extents = getattr(value, "__cuda_array_interface__", {}).get("shape")
    return None if extents is None else tuple(extents)


def axes(value: Any) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """An array's sizes, and its strides in elements, which may be None if it is contiguous."""
    if _is_subclass(type(value), "torch", "Tensor"):
        return tuple(value.shape), tuple(value.stride())
    if hasattr(value, "_cukiln_description"):
        return value.shape, None
    if _is_subclass(type(value), "cupy", "ndarray"):
        sizes, strides, size = value.shape, value.strides, value.itemsize
    else:
        interface = value.__cuda_array_interface__
        sizes, strides, size = interface["shape"], interface.get("strides"), _item_size(interface)
    if strides is None:
        return tuple(sizes), None
    if any(stride % size for stride in strides):
        raise ValueError("the array's strides are not whole numbers of its elements")
    return tuple(sizes), tuple(stride // size for stride in strides)


def host_buffer(value: Any) -> Any:
    """A torch tensor on the CPU as an object with the buffer protocol; anything else as it is."""
    if not _is_subclass(type(value), "torch", "Tensor") or value.device.type != "cpu":
        return value
    import ctypes

    dense = value.detach().resolve_conj().resolve_neg().contiguous()
    view: Any = (ctypes.c_char * (dense.numel() * dense.element_size())).from_address(
        dense.data_ptr()
    )
    view.owner = dense
    return view


def _is_read_only(value: Any) -> bool:
    """DLPack could not say so before 1.0, and JAX's arrays are read-only without saying."""
    if _derives_from(type(value), "jax", "jaxlib"):
        # Those that jax.experimental.buffer_callback gives do say.
        return not getattr(value, "writeable", False)
    try:
        return bool(value.__cuda_array_interface__["data"][1])
    except Exception:
        return False


def export(value: Any, stream: int) -> tuple[object, bool]:
    """A DLPack capsule that is ready on `stream`, and whether it is known to be read-only."""
    stream = stream or LEGACY_STREAM
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    return capsule, _is_read_only(value)


# ---- Scalars, streams and devices ----------------------------------------------------------------


def number(value: Any) -> object:
    """A numpy, ctypes or other scalar as an int, a float or None; anything else as it is."""
    kind = type(value)
    if _is_subclass(kind, "numpy", "generic"):
        if kind.__module__ == "ml_dtypes" and "float" in kind.__name__:
            return float(value)
        return value.item() if value.dtype.kind in "biuf" else value
    if _is_subclass(kind, "ctypes", "_SimpleCData"):
        return value.value
    if _is_subclass(kind, "ctypes", "_Pointer"):
        return int.from_bytes(bytes(value), "little")
    if hasattr(kind, "__index__"):
        return value.__index__()
    return float(value) if hasattr(kind, "__float__") else value


def elements(value: Any, wanted: str) -> object:
    """A value for a vector whose elements have the type `wanted`: a tuple, or what has its bytes.

    Bytes, records and unsigned integers are taken as raw bits.
    """
    if isinstance(value, tuple | list):
        return tuple(value)
    if isinstance(value, complex) or _is_subclass(type(value), "numpy", "complexfloating"):
        return value.real, value.imag
    if _is_subclass(type(value), "numpy", "ndarray") and value.dtype.name == wanted == "bfloat16":
        return value.tobytes()
    try:
        with memoryview(value) as view:
            given = buffer_dtype(view)
    except TypeError:
        return value
    is_pairs = given and DTYPES[given] == (COMPLEX, 2 * DTYPES[wanted][1])
    if given and given != wanted and not given.startswith("uint") and not is_pairs:
        raise TypeError(f"expected numbers of the type {wanted}, got {given}; a tuple is converted")
    return value


def struct_bytes(value: Any) -> object:
    """What has a struct's bytes. A CUtensorMap of cuda.bindings only tells where they are."""
    if type(value).__name__.startswith("CUtensorMap") and _derives_from(type(value), "cuda"):
        import ctypes

        return ctypes.string_at(value.getPtr(), 128)
    return value


def is_named(name: str, option: Any) -> bool:
    """Whether an option such as `read_only` takes in a parameter."""
    if isinstance(option, str):
        return option == name
    return name in option if hasattr(option, "__contains__") else bool(option)


def only_reads(launcher: Any, param: Any, read_only: Any) -> bool:
    declared = getattr(launcher, "_read_only", ())
    return param.pointee_const or param.name in declared or is_named(param.name, read_only)


def settings(text: str) -> dict[str, int]:
    """A configuration such as "A=1, B=2"."""
    return {name: int(value) for name, value in (pair.split("=") for pair in text.split(", "))}


def torch_stream(device: int) -> int:
    torch = sys.modules["torch"]
    ordinal = torch.cuda.current_device() if device == ANY_DEVICE else device
    handle: int = torch._C._cuda_getCurrentRawStream(ordinal)
    return handle


def torch_table(torch: Any) -> object:
    """False until torch has started CUDA; then its table of C functions, or None."""
    return _exchange_table(torch.Tensor) if torch.cuda.is_initialized() else False


def cupy_getter(cupy: Any) -> Callable[[int], Any]:
    """What gives CuPy's current stream on a device. The extension keeps the answer."""
    current: Callable[..., Any] = cupy.cuda.get_current_stream

    def by_switching(device: int) -> Any:
        if device in (ANY_DEVICE, cupy.cuda.runtime.getDevice()):
            return current()
        with cupy.cuda.Device(device):
            return current()

    try:
        current(0)
    except TypeError:  # Before CuPy 13 it takes no device, and answers for the current one.
        return by_switching
    return current


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "cuda_stream"):
        handle = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        handle = (protocol() if callable(protocol) else protocol)[1]
    elif _derives_from(type(stream), "cupy") and hasattr(stream, "launch_host_func"):
        handle = stream.ptr
    else:
        handle = stream
    if not isinstance(handle, int) or isinstance(handle, bool) or handle < 0:
        raise TypeError(f"stream should be a CUDA stream, or its handle as an int, not {stream!r}")
    return int(handle)


def device_ordinal(device: Any) -> int:
    """From None, an ordinal, "cuda:1", or the device object of cukiln or of a framework."""
    if device is None or str(device) == "cuda":
        return ANY_DEVICE
    ordinal = device
    if str(device).startswith("cuda:") and str(device)[5:].isdecimal():
        ordinal = int(str(device)[5:])
    elif hasattr(device, "__index__"):
        ordinal = device.__index__()
    elif _derives_from(type(device), "cupy"):
        ordinal = device.id
    if not isinstance(ordinal, int):
        raise TypeError(f"device should be a CUDA device, or its ordinal, not {device!r}")
    if ordinal < 0:
        raise ValueError(f"device is {ordinal}; ordinals start at 0")
    return ordinal


# ---- Torch's tracers and version counters --------------------------------------------------------


def _ask_about_torch(name: str, *arguments: object) -> Any:
    from . import _torch_state

    return _torch_state.untraced(getattr(_torch_state, name), *arguments)


def torch_flags(tensor: Any) -> Any:
    return _ask_about_torch("flags", tensor)


def torch_note_write(tensor: Any) -> None:
    _ask_about_torch("note_write", tensor)


def torch_watches(torch: Any) -> Any:
    return _ask_about_torch("watches", torch)


def torch_launch(call: list[Any], options: dict[str, Any]) -> None:
    from ._torch_launch import watched

    watched(call[0], call[1:], options)


def refuse_tracer() -> None:
    torch = sys.modules["torch"]
    if _ask_about_torch("is_in_recorded_function", torch):
        return
    if _ask_about_torch("is_tracing", torch):
        raise TypeError("torch cannot trace the functions of cukiln.ops; use those of cukiln.torch")


def _traced_launch(launcher: Any) -> Any:
    import functools

    from ._torch_launch import compiled

    return functools.partial(compiled, launcher)


def _replace_launch(launcher: Any, replacement: object) -> None:
    """Lets a mock take the place of one object's `launch`, as with any method."""
    kind = type(launcher)
    launcher.__class__ = type(kind.__name__, (kind,), {"launch": kind.launch})
    launcher.launch = replacement


class _LaunchProperty(_core.LaunchProperty):
    """Python gets the method in C from it. Only torch.compile calls the getter."""


launch_property = _LaunchProperty(_traced_launch, _replace_launch)


def is_compiling() -> bool:
    """Whether torch.compile is tracing the caller."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()  # type: ignore[union-attr]

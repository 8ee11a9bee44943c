"""What ext/torch.c asks about torch: who is watching a launch, and where torch keeps that state.

Torch decides both by "dispatch keys", which are bits on each tensor and on each thread.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

Result = TypeVar("Result")

# As in array.h.
_NEGATED, _STAND_IN, _CONJUGATED = 32, 64, 256
_FLAGS = {
    "Negative": _NEGATED,
    "Conjugate": _CONJUGATED,
    "Python": _STAND_IN,
    "Meta": _STAND_IN,
    "Functionalize": _STAND_IN,
}

_WORD = 8
_IMPL_BYTES = 26 * _WORD  # torch asserts that a TensorImpl is no larger
_STORAGE_BYTES = 10 * _WORD
_THREAD_KEYS = "_ZN3c104impl26raw_local_dispatch_key_setE"


def untraced(function: Callable[..., Result], *arguments: object) -> Result:
    """After a graph break, torch.compile would otherwise compile the calls that we get from C."""
    disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
    result: Result = (disable(function) if disable else function)(*arguments)
    return result


def flags(tensor: Any) -> int:
    keys_of = getattr(sys.modules["torch"]._C, "_dispatch_keys", None)
    names = str(keys_of(tensor)).partition("(")[2].rstrip(")").split(", ") if keys_of else []
    return sum({_FLAGS.get(name, 0) for name in names})


def note_write(tensor: Any) -> None:
    autograd = getattr(sys.modules["torch"], "autograd", None)
    bump = getattr(getattr(autograd, "graph", None), "increment_version", None)
    if bump and not tensor.is_inference():
        bump(tensor)


# ---- Threads -------------------------------------------------------------------------------------


def is_on(torch: Any, name: str) -> bool:
    """Whether this thread has turned a key on. Torch may be old, or only half imported."""
    core: Any = getattr(torch, "_C", None)
    key = getattr(getattr(core, "DispatchKey", None), name, None)
    return bool(
        key is not None
        and hasattr(core, "_dispatch_tls_is_dispatch_key_included")
        and core._dispatch_tls_is_dispatch_key_included(key)
        and not core._dispatch_tls_is_dispatch_key_excluded(key)
    )


def watches(torch: Any) -> tuple[bool, int]:
    """Whether a tracer or a dispatch mode is active, and the address of this thread's keys or 0."""
    traces = getattr(getattr(torch, "_C", None), "_get_tracing_state", None)
    if traces is None:
        return False, 0
    address = 0
    with contextlib.suppress(OSError, ValueError, AttributeError):
        library = ctypes.CDLL("libc10.so", os.RTLD_NOLOAD)
        address = ctypes.addressof(ctypes.c_char.in_dll(library, _THREAD_KEYS))
    return bool(traces() or is_on(torch, "Python") or is_on(torch, "PreDispatch")), address


def is_tracing(torch: Any) -> bool:
    """Whether what watches is making a graph. Other modes, such as a FLOP counter, only look on."""
    if torch._C._get_tracing_state() or is_on(torch, "PreDispatch"):
        return True
    kinds = getattr(getattr(torch._C, "_TorchDispatchModeKey", None), "__members__", {})
    return any(torch._C._get_dispatch_mode(kind) is not None for kind in kinds.values())


def is_in_recorded_function(torch: Any) -> bool:
    """torch.jit.trace records an autograd.Function as a whole. For ONNX, it needs a symbolic()."""
    if not torch._C._get_tracing_state():
        return False
    apply = getattr(torch.autograd.Function.apply, "__code__", None)
    if apply is None:  # Before 2.0 it leaves no frame, so there is no telling.
        return True
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not apply:
        frame = frame.f_back
    return bool(
        frame and (not torch.onnx.is_in_onnx_export() or hasattr(frame.f_locals["cls"], "symbolic"))
    )


# ---- Tensors -------------------------------------------------------------------------------------


def _word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def _find(size: int, test: Callable[[int], bool], step: int = _WORD) -> int:
    return next(offset for offset in range(0, size, step) if test(offset))


def _changed_bytes(address: int, size: int, change: Callable[[], object]) -> set[int]:
    before = ctypes.string_at(address, size)
    change()
    return {
        at for at, byte in enumerate(ctypes.string_at(address, size)) if byte and not before[at]
    }


def _probe_impl(torch: Any) -> tuple[int, ...]:
    tensor = torch.zeros(77, device="cpu")
    # The first two share its version counter, and the third has its own.
    first, second, apart = tensor.detach(), tensor.detach(), tensor.data
    negated, part = torch._neg_view(tensor), tensor[41:]

    def holds_keys(offset: int) -> bool:
        pairs = ((one._cdata, torch._C._dispatch_keys(one)) for one in (tensor, negated))
        return all(_word(impl + offset) == keys.raw_repr() for impl, keys in pairs)

    def holds_counter(offset: int) -> bool:
        ours, *others = (_word(one._cdata + offset) for one in (tensor, first, second, apart))
        is_address = ours % _WORD == 0 and 1 << 16 < ours < 1 << 56
        return is_address and ours == others[0] == others[1] != others[2]

    def holds_version(offset: int) -> bool:
        word = ctypes.c_uint32.from_address(_word(tensor._cdata + counter) + offset)
        return all(tensor.zero_()._version == word.value for _ in range(3))

    def kind_after(replacement: Any) -> int:
        apart.data = replacement
        return _word(apart._cdata + keys - _WORD)

    impl = _find(torch.Tensor.__basicsize__, lambda at: _word(id(tensor) + at) == tensor._cdata)
    keys = _find(_IMPL_BYTES, holds_keys)
    counter = _find(keys, holds_counter)
    storage = _find(keys, lambda at: _word(part._cdata + at) == part.untyped_storage()._cdata)
    first_item = _find(keys, lambda at: _word(part._cdata + at) == part.storage_offset())
    # The two words before the keys must be the count of items, and all else that a launch checks.
    kinds = [tensor, tensor[::2], tensor.int()]
    if (
        _word(part._cdata + keys - 2 * _WORD) != part.numel()
        or len(set(map(kind_after, kinds))) != 3
    ):
        raise LookupError
    return impl, keys, counter, storage, first_item, _find(3 * _WORD, holds_version, step=4)


def _probe_storage(torch: Any) -> tuple[int, int]:
    """Where the address is, and the byte that says that torch has checks to make before its use."""
    shared, forbidden = torch.zeros(1, device="cpu"), torch.zeros(1, device="cpu")
    address, other = shared.untyped_storage()._cdata, forbidden.untyped_storage()._cdata
    data = _find(_STORAGE_BYTES, lambda at: _word(address + at) == shared.data_ptr())
    (guard,) = _changed_bytes(address, _STORAGE_BYTES, shared._lazy_clone) & _changed_bytes(
        other, _STORAGE_BYTES, lambda: torch._C._set_throw_on_mutable_data_ptr(forbidden)
    )
    return data, guard


@functools.cache
def layout() -> tuple[int, ...]:
    """The offsets of ckpy_torch_layout, or none if this torch keeps things another way.

    Each place is found by the values that torch reports for it, so no version is assumed.
    """
    torch = sys.modules["torch"]
    found: list[int] = []

    def probe() -> None:
        with contextlib.suppress(Exception):
            found.extend(_probe_impl(torch) + _probe_storage(torch))

    # A new thread has none of the caller's modes, so its tensors are plain ones.
    thread = threading.Thread(target=probe)
    with contextlib.suppress(RuntimeError):  # None can start while Python exits.
        thread.start()
        thread.join()
    return tuple(found)

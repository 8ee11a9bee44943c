"""A launch as the operator cukiln::launch, which torch's tracers can see and record.

The operator takes a launch's tensors and numbers in flat lists, and a text that names the kernel
and says how to put its arguments together again. Saved graphs hold that text, so its form is fixed.

torch.compile traces the functions here, but runs those marked @constant and keeps their results.
"""

from __future__ import annotations

import ast
import contextvars
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _identity, _interop, _program, _torch_state
from ._program import Kernel
from ._tensor_map import TensorMap
from ._torch_compiler import fix_float_inputs, order_writes
from ._torch_register import CAN_COMPILE_WRITES, constant, define_without_result
from ._tuner import Tuner

# Set while an operator's function is run only to learn the shapes of its results.
only_shapes = contextvars.ContextVar("only_shapes", default=False)

# The operator's lists. _NEGATED_INTEGER is kept in that of the integers.
_LISTS = _WRITTEN, _READ, _INTEGER, _REAL, _SYMBOLIC_REAL = tuple("wrifs")
_NEGATED_INTEGER, _TUPLE, _COMPLEX, _LITERAL = "ntcl"


class UntraceableError(TypeError):
    """A launch that a graph can't hold."""


def _refuse(reason: str) -> UntraceableError:
    return UntraceableError(
        f"torch cannot trace this launch, as {reason}; put the function that launches it in a "
        "cukiln.torch.custom_op"
    )


# ---- Running the operator ------------------------------------------------------------------------


def _builder(form: tuple[str, Any]) -> Any:
    """A function from the operator's lists to one argument."""
    kind, value = form
    if kind == _LITERAL:
        return lambda _lists: value
    if kind in (_TUPLE, _COMPLEX):
        parts = [_builder(part) for part in value]
        join: Any = tuple if kind == _TUPLE else lambda pair: complex(*pair)
        return lambda lists: join([part(lists) for part in parts])
    if kind == _NEGATED_INTEGER:
        negated = _builder((_INTEGER, value))
        return lambda lists: -negated(lists)
    which = _LISTS.index(kind)
    return lambda lists: lists[which][value]


@functools.cache
def _parse(text: str) -> tuple[Any, list[Any], list[tuple[str, Any]]]:
    name, selector, arguments, options = ast.literal_eval(text)
    named = [(option, _builder(form)) for option, form in options]
    return _identity.launcher(name, selector).launch, list(map(_builder, arguments)), named


def _run(*given: Any) -> None:
    launch, arguments, options = _parse(given[-1])
    named = {name: build(given) for name, build in options}
    launch(*[build(given) for build in arguments], **named, _direct=True)


def _fake(*given: Any) -> None:
    written, read, _, _, symbolic_reals, _ = given
    order_writes(torch.ops.cukiln.launch.default)
    for value in symbolic_reals or ():
        fix_float_inputs(value)
    devices = {tensor.device for tensor in (*written, *read)}
    if len(devices) > 1:
        raise ValueError(f"a launch has tensors on {' and '.join(sorted(map(str, devices)))}")


# torch.export.save() refuses a list of Scalars that is empty, or that mixes constants with symbols.
# So the floats have two lists, and the second is None when there are no symbols.
define_without_result(
    "launch(Tensor(a!)[] written, Tensor[] read, SymInt[] integers, float[] reals,"
    " Scalar[]? symbolic_reals, str text) -> ()",
    _run,
    _fake,
)


# ---- Tracing a launch ----------------------------------------------------------------------------


def _name(serial: str) -> str:
    source = _program.sources[serial]()
    assert source
    return _identity.name_of(source)


@constant
def _roles(serial: str, selector: str, device: str, read_only: Any) -> str:
    """A letter for each argument: a written array, one that is only read, or else a literal."""
    launcher = _identity.launcher(_name(serial), selector)
    ordinal = _interop.device_ordinal(device if device.startswith("cuda") else None)
    roles = _LITERAL * 2 if isinstance(launcher, Kernel) else ""
    for param in launcher._info(ordinal).params:
        if param.type == "pointer" or param.view_rank:
            roles += _READ if _interop.only_reads(launcher, param, read_only) else _WRITTEN
        else:
            roles += "?" if param.type == "unknown" else _LITERAL
    return roles


@constant
def _text(serial: str, selector: str, arguments: tuple[Any, ...], options: tuple[Any, ...]) -> str:
    return repr((_name(serial), selector, arguments, options))


def _append(lists: dict[str, list[Any]], kind: str, value: object) -> tuple[str, Any]:
    lists[kind].append(value)
    return kind, len(lists[kind]) - 1


def _is_huge(value: int) -> bool:
    """A plain comparison would make the compiler set a bound on a size that may vary."""
    if torch.compiler.is_dynamo_compiling():
        return bool(torch.fx.experimental.symbolic_shapes.statically_known_true(value >= 2**63))
    return value >= 2**63


def _is_symbolic(value: Any) -> bool:
    """Whether a number may differ between runs of the graph. To the compiler, all look plain."""
    if torch.compiler.is_dynamo_compiling():
        return not torch.fx.experimental.symbolic_shapes.has_static_value(value)
    return isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool))


def _form(lists: dict[str, list[Any]], value: Any, role: str = _LITERAL) -> tuple[str, Any]:
    """Moves a value into the lists, and says where it went."""
    if isinstance(value, Tensor) and role != _LITERAL:
        return _append(lists, _READ if role == _READ else _WRITTEN, value)
    if role in (_READ, _WRITTEN) and value is not None:
        raise _refuse("a pointer is given something other than a torch tensor or None")
    if isinstance(value, (bool, torch.SymBool)) and _is_symbolic(value):
        return _LITERAL, torch.fx.experimental.symbolic_shapes.guard_scalar(value)
    if value is None or type(value) in (bool, str, bytes):
        return _LITERAL, value
    if isinstance(value, int) and _is_huge(value):
        return _LITERAL, int(value)
    if isinstance(value, (int, torch.SymInt)):
        if not _is_symbolic(value):
            return _append(lists, _INTEGER, value)
        # Inductor fails an assertion if it copies a tensor whose size is also an argument.
        return _NEGATED_INTEGER, _append(lists, _INTEGER, -value)[1]
    if isinstance(value, (float, torch.SymFloat)) and role == _LITERAL:
        return _append(lists, _SYMBOLIC_REAL if _is_symbolic(value) else _REAL, value)
    if isinstance(value, complex):
        return _COMPLEX, (_form(lists, value.real), _form(lists, value.imag))
    if isinstance(value, (tuple, list, set, frozenset)):
        return _TUPLE, tuple([_form(lists, item) for item in value])
    if (
        role == _LITERAL
        and not isinstance(value, Tensor)
        and not torch.compiler.is_dynamo_compiling()
    ):
        number = _interop.number(value)
        if number is not value:
            return _form(lists, number)
    raise _refuse(f"a graph can't hold an argument of the type {type(value).__name__}")


def _operands(launcher: Any, args: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """The operator's arguments for a launch."""
    serial, selector = launcher._source.serial, launcher._selector
    if not CAN_COMPILE_WRITES:
        raise UntraceableError("torch cannot trace a launch before its version 2.8")
    if options.get("stream") is not None:
        raise _refuse("it names a stream, which the graph must choose")
    tensors = [value for value in args if isinstance(value, Tensor)]
    if not tensors:
        raise _refuse("it has no torch tensor")
    roles = _roles(serial, selector, str(tensors[0].device), options.get("read_only"))
    if len(args) != len(roles):
        raise TypeError(f"launch() of {selector} takes {len(roles)} arguments, not {len(args)}")
    lists: dict[str, list[Any]] = {kind: [] for kind in _LISTS}
    arguments = tuple([_form(lists, args[i], roles[i]) for i in range(len(args))])
    # The tensors choose the device.
    named = tuple([(key, _form(lists, options[key])) for key in options if key != "device"])
    if not lists[_WRITTEN]:
        raise _refuse("it writes to no tensor, so the graph would drop it")
    symbolic = lists.pop(_SYMBOLIC_REAL)
    return [*lists.values(), symbolic or None, _text(serial, selector, arguments, named)]


def _operands_or_reason(*call: Any) -> list[Any] | str:
    try:
        return _operands(*call)
    except UntraceableError as error:
        return str(error.args[0])


def watched(launcher: Kernel | Tuner, args: list[Any], options: dict[str, Any]) -> None:
    """A launch that ext/launch.c has found to have a tracer, a mode, or a stand-in for a tensor."""
    tensors = [value for value in args if isinstance(value, Tensor)]
    if only_shapes.get():
        if any(map(_torch_state.flags, tensors)) or any(isinstance(a, TensorMap) for a in args):
            return
        raise TypeError(
            "a custom_op launches on real memory, or on addresses, while torch only asks for its "
            "shapes; give the operator a register_fake() of its own"
        )
    if torch._C._get_tracing_state():
        if not _torch_state.is_in_recorded_function(torch):
            raise _refuse("torch.jit.trace and the ONNX exporter built on it record only operators")
        launcher.launch(*args, **options, _direct=True)  # type: ignore[call-arg]
        return
    is_tracing = _torch_state.is_tracing(torch)
    if not is_tracing and any(tensor.is_meta for tensor in tensors):
        if not all(tensor.is_meta for tensor in tensors):  # The checks name the argument.
            launcher.launch(*args, **options, _direct=True)  # type: ignore[call-arg]
        return
    operands = _operands_or_reason(launcher, args, options)
    if not isinstance(operands, str):
        torch.ops.cukiln.launch.default(*operands)
    elif is_tracing or any(map(_torch_state.flags, tensors)):
        raise TypeError(operands)
    else:
        # A mode that only looks on need not see every launch.
        launcher.launch(*args, **options, _direct=True)  # type: ignore[call-arg]


# ---- torch.compile -------------------------------------------------------------------------------


def _launch_outside_graph(launcher: Any, args: Sequence[Any], options: dict[str, Any]) -> None:
    launcher = launcher._program[launcher.name] if type(launcher) is TracedKernel else launcher
    launcher.launch(*args, **options)


if hasattr(torch, "_disable_dynamo"):
    _launch_outside_graph = torch._disable_dynamo(_launch_outside_graph)


def compiled(launcher: Any, /, *args: Any, **options: Any) -> None:
    """What the compiler takes launch() to be. After a graph break, it runs as ordinary Python."""
    if CAN_COMPILE_WRITES and torch.compiler.is_dynamo_compiling():
        operands = _operands_or_reason(launcher, args, options)
        if not isinstance(operands, str):
            torch.ops.cukiln.launch.default(*operands)
            return
        torch._dynamo.graph_break(msg=operands)
    _launch_outside_graph(launcher, args, options)


class TracedKernel:
    """What program[name] gives to the compiler, which can't make a Kernel."""

    def __init__(self, program: _program.Program, name: str) -> None:
        self._program, self._source = program, program._source
        self.name, self._selector = name, f"{name!r}"

    launch = compiled

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._program[self.name], name)

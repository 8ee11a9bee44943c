"""Making Python functions into torch.ops.cukiln.*, which torch can trace and differentiate.

Going through torch's dispatcher costs more than most of our kernels do. So each function that is
made here runs directly, and takes the dispatcher only while something traces or transforms it.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from ._torch_compiler import fixed, order_writes

Function = Callable[..., Any]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Before 2.4 torch can't be told the shapes of an operator that is written in Python.
HAS_LIBRARY = hasattr(getattr(torch, "library", None), "register_fake")
# An older compiler may change the strides of a tensor that an operator writes, or lose the write.
CAN_COMPILE_WRITES = HAS_LIBRARY and torch.__version__ >= (2, 8)
_PLAIN = (Tensor, torch.nn.Parameter)
_library: Any = torch.library.Library("cukiln", "DEF") if HAS_LIBRARY else None


def needs_dispatcher(tensor: Tensor) -> bool:
    return HAS_LIBRARY and bool(
        torch.compiler.is_compiling()
        or type(tensor) not in _PLAIN
        or tensor.is_meta
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state()
        or torch.autograd.forward_ad._current_level >= 0
    )


def call_operator(operator: Function, /, *args: Any, **keywords: Any) -> Any:
    if CAN_COMPILE_WRITES and torch.compiler.is_dynamo_compiling():
        return operator(*[fixed(a) for a in args], **{k: fixed(keywords[k]) for k in keywords})
    return operator(*args, **keywords)


def _register(schema: str, run: Function, fake: Function, *tags: str) -> Any:
    if _library is None:
        return None
    name = schema.partition("(")[0]
    known = [getattr(torch.Tag, tag, None) for tag in ("pt2_compliant_tag", *tags)]
    _library.define(schema, tags=[tag for tag in known if tag is not None])
    # Dynamo must not trace into it. The public way to say so would import the compiler now.
    _library.impl(name, torch._disable_dynamo(run), "CompositeExplicitAutograd")
    torch.library.register_fake(f"cukiln::{name}", fake, lib=_library)
    return getattr(torch.ops.cukiln, name).default


def _register_without_gradient(schema: str, run: Function, fake: Function, *tags: str) -> Any:
    operator = _register(schema, run, fake, *tags)
    if operator is not None:
        _library.impl(operator, torch.library.fallthrough_kernel, "Autograd")
    return operator


def define(schema: str, run: Function, fake: Function, *tags: str) -> Function:
    """An operator with no gradient."""
    operator = _register_without_gradient(schema, run, fake, *tags)

    def call(first: Tensor, *rest: Any) -> Any:
        if needs_dispatcher(first):
            return call_operator(operator, first, *rest)
        return run(first, *rest)

    return call


def define_without_result(schema: str, run: Function, fake: Function) -> None:
    """An operator that gives nothing back. Its caller decides when it is needed."""
    _register_without_gradient(schema, run, fake)


def constant(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The compiler runs it instead of tracing it. The public way to say so would import it."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant
def _let_compiler_trace_variables() -> bool:
    """Models that call our wrappers still write Variable(tensor), which would break their graph."""

    def new(cls: type, data: Tensor, requires_grad: bool = False) -> Tensor:
        return data.detach().requires_grad_() if requires_grad else data.detach()

    with contextlib.suppress(ValueError):  # It is an error to do so twice.
        original = torch.autograd.Variable.__new__
        torch._dynamo.substitute_in_graph(original, skip_signature_check=True)(new)
    return True


def fills(
    name: str, *written: str, result: Any = None
) -> Callable[[Callable[_Arguments, None]], Callable[_Arguments, Any]]:
    """Makes an operator of a function that writes to some of its tensors. A call gives `result`."""

    def decorate(run: Callable[_Arguments, None]) -> Callable[_Arguments, Any]:
        parameters = list(inspect.signature(run).parameters.values())
        types = {"int": "SymInt", "float": "float", "Tensor": "Tensor"}
        typed = [
            f"Tensor({p.name}!) {p.name}"
            if p.name in written
            else f"{types[p.annotation]} {p.name}"
            for p in parameters
        ]

        def fake(*_: Any) -> None:
            if CAN_COMPILE_WRITES:
                order_writes(operator)

        operator = _register_without_gradient(f"{name}({', '.join(typed)}) -> ()", run, fake)
        between_graphs = torch._disable_dynamo(run) if HAS_LIBRARY else run

        @functools.wraps(run)
        def call(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> Any:
            if not (HAS_LIBRARY and torch.compiler.is_dynamo_compiling()):
                tensors = [one for one in (*args, *keywords.values()) if isinstance(one, Tensor)]
                (operator if tensors and needs_dispatcher(tensors[0]) else run)(*args, **keywords)
            elif CAN_COMPILE_WRITES:
                _let_compiler_trace_variables()
                call_operator(operator, *args, **keywords)
            else:
                between_graphs(*args, **keywords)
            return result

        return call

    return decorate


def _register_derivatives(operator: Any, methods: dict[str, Any], save: Function) -> None:
    """torch.library.register_autograd() would make forward derivatives zero, and fail torch.func.

    So this does what torch does for its own Python operators: it records one level of derivatives,
    and leaves the levels below it able to record theirs.
    """

    def forward(*inputs: Any) -> Any:
        forward_mode = torch.autograd.forward_ad._set_fwd_grad_enabled(True)
        with torch.enable_grad(), forward_mode, torch._C._AutoDispatchBelowAutograd():
            return operator(*inputs)

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        save(ctx, inputs)
        ctx.others = inputs[1:]

    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return operator(tangent, *ctx.others)

    more = {function.__name__: staticmethod(function) for function in (forward, setup_context, jvp)}
    base = torch.autograd.function._SingleLevelFunction
    recorded: Any = type(operator.__name__.title(), (base,), {**methods, **more})

    def record(*inputs: Any) -> Any:
        with torch._functorch.utils.enable_single_level_autograd_function():
            return recorded.apply(*inputs)

    _library.impl(operator, torch._disable_dynamo(record), "Autograd")


def define_linear(
    schema: str, run: Function, fake: Function, adjoint: Function, axes: list[int]
) -> Function:
    """An operator that is linear in its first argument, and has no gradient in the others.

    The adjoint gets the gradient, the other tensors, and the first argument's extents along `axes`.
    Neither the first argument nor the output is saved, so model code may change them in place.
    """
    operator = _register(schema, run, fake)

    def save(ctx: Any, inputs: tuple[Any, ...]) -> None:
        ctx.extents = [inputs[0].shape[axis] for axis in axes]
        ctx.save_for_backward(*[value for value in inputs[1:] if isinstance(value, Tensor)])

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        others = (None,) * (len(ctx.needs_input_grad) - 1)
        return adjoint(grad, *ctx.saved_tensors, *ctx.extents), *others

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = run(*inputs)
        save(ctx, inputs)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    name = schema.partition("(")[0].title().replace("_", "")
    eager: Any = type(name, (torch.autograd.Function,), methods)
    if operator is not None:
        _register_derivatives(operator, methods, save)

    def call(first: Tensor, *rest: Any) -> Any:
        if needs_dispatcher(first):
            return operator(first, *rest)
        if first.requires_grad and torch.is_grad_enabled():
            return eager.apply(first, *rest)
        return run(first, *rest)

    return call


def map_over_batches(name: str) -> None:
    """Lets torch.vmap make one call of an operator whose tensors all start with the batch."""

    def rule(info: Any, axes: tuple[int | None, ...], *inputs: Any) -> Any:
        def mapped_first(value: Tensor, axis: int | None) -> Tensor:
            if axis is None:
                return value.expand(info.batch_size, *value.shape)
            return value.movedim(axis, 0)

        moved = [
            mapped_first(value, axis) if isinstance(value, Tensor) else value
            for value, axis in zip(inputs, axes, strict=True)
        ]
        joined = [value.flatten(0, 1) if isinstance(value, Tensor) else value for value in moved]
        results = getattr(torch.ops.cukiln, name)(*joined)
        if isinstance(results, Tensor):
            return results.unflatten(0, moved[0].shape[:2]), 0
        return tuple(result.unflatten(0, moved[0].shape[:2]) for result in results), (0,) * len(
            results
        )

    # Without a rule, torch makes a call for each item.
    if _library is not None and hasattr(torch.library, "register_vmap"):
        torch.library.register_vmap(f"cukiln::{name}", rule, lib=_library)

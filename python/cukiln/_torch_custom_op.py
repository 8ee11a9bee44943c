"""cukiln.torch.custom_op: torch's own, with the shapes worked out, and a short way when eager."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from . import _core, _identity
from ._torch_compiler import order_writes
from ._torch_launch import only_shapes
from ._torch_register import (
    CAN_COMPILE_WRITES,
    HAS_LIBRARY,
    Function,
    call_operator,
    constant,
    define_without_result,
)

_MISSING = inspect.Parameter.empty
_Definition: Any = torch._library.custom_ops.CustomOpDef if HAS_LIBRARY else object


def _one_requires_grad(*inputs: Any) -> bool:
    """From 2.8, torch has a faster function for this."""
    return any(isinstance(value, Tensor) and value.requires_grad for value in inputs)


# Looking these up would be much of the cost of a call.
if HAS_LIBRARY:
    _is_dynamo_compiling = torch.compiler.is_dynamo_compiling
    _is_transforming = torch._C._are_functorch_transforms_active
    _has_torch_function = torch.overrides.has_torch_function
    _any_requires_grad = getattr(torch._C, "_any_requires_grad", _one_requires_grad)
    _forward_ad = torch.autograd.forward_ad


# The compiler's cache on disk is keyed by the forward graph, but it holds the backward one too,
# with that one's launches. This does nothing but put the programs' contents into the key.
define_without_result("depends_on(str digest) -> ()", lambda _: None, lambda _: None)


@constant
def _digest_of_programs() -> str:
    return _identity.digest_of_all()


@constant
def _order_writes(namespace: str, name: str) -> bool:
    order_writes(getattr(getattr(torch.ops, namespace), name).default)
    return True


def _is_simple(schema: Any) -> bool:
    """An autograd.Function takes neither keywords nor lists of tensors."""
    values = (*schema.arguments, *schema.returns)
    return not schema.is_mutable and not any(
        value.kwarg_only or ("List" in str(value.type) and "Tensor" in str(value.type))
        for value in values
    )


class Operator(_Definition):
    """It goes through torch's dispatcher only when something there has a part in the call."""

    _autocast_cuda_dtype = None  # An older torch lacks it.

    def _start(self, function: Function) -> None:
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = function(*inputs)
            if self._setup_context_fn:
                self._setup_context_fn(ctx=ctx, inputs=inputs, output=output)
            return output

        def backward(ctx: Any, *grads: Tensor) -> Any:
            return self._backward_fn(ctx, *grads)

        def fake(*args: Any, **keywords: Any) -> Any:
            if self._writes and CAN_COMPILE_WRITES:  # A backward graph is traced without dynamo.
                order_writes(self._opoverload)
            token = only_shapes.set(True)
            try:
                return function(*args, **keywords)
            finally:
                only_shapes.reset(token)

        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            if self._setup_context_fn:
                self._setup_context_fn(ctx=ctx, inputs=inputs, output=output)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        recorded: Any = type(
            self._name.title().replace("_", ""), (torch.autograd.Function,), methods
        )
        # Function.apply() adds only support for torch.func, which takes the dispatcher here.
        self._apply = super(torch.autograd.Function, recorded).apply
        # Torch's own operator fails under torch.func.grad, and has zeros for forward derivatives.
        more = {
            "forward": staticmethod(lambda *inputs: self._opoverload(*inputs)),
            "setup_context": staticmethod(setup_context),
            "generate_vmap_rule": True,
        }
        self._transformable: Any = type(
            recorded.__name__, (torch.autograd.Function,), {**methods, **more}
        )
        self._parameters = list(inspect.signature(function).parameters.values())
        is_simple = _is_simple(self._opoverload._schema)
        self._simple_count = len(self._parameters) if is_simple else None
        self._writes = self._opoverload._schema.is_mutable
        self._between_graphs = torch._disable_dynamo(self._opoverload)
        self.__doc__ = function.__doc__
        self.register_fake(fake)

    def _complete(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...] | None:
        """All the arguments in order, or None for a call that is left to torch."""
        if self._simple_count is None:
            return None
        rest, left = self._parameters[len(args) :], dict(keywords)
        more = [left.pop(parameter.name, parameter.default) for parameter in rest]
        return None if left or any(value is _MISSING for value in more) else (*args, *more)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if _is_dynamo_compiling():
            if self._backward_fn:
                torch.ops.cukiln.depends_on.default(_digest_of_programs())
            if self._writes:
                if not CAN_COMPILE_WRITES:
                    return self._between_graphs(*args, **keywords)
                _order_writes(self._namespace, self._name)
            return call_operator(self._opoverload, *args, **keywords)
        is_complete = not keywords and len(args) == self._simple_count
        inputs = args if is_complete else self._complete(args, keywords)
        is_forward_mode = _forward_ad._current_level >= 0
        if inputs is None:
            if is_forward_mode:
                raise NotImplementedError(f"{self._qualname} has no forward derivative")
        elif is_forward_mode or _is_transforming():
            if is_forward_mode or self._backward_fn:
                return self._transformable.apply(*inputs)
        elif not (
            _has_torch_function(inputs)
            or _core.torch_has_a_part(inputs)
            or len(self._backend_fns) > 1
            or (self._autocast_cuda_dtype and torch.is_autocast_enabled())
        ):
            if not (_any_requires_grad(*inputs) and torch.is_grad_enabled()):
                return self._init_fn(*inputs)
            if self._backward_fn:
                return self._apply(*inputs)
        return self._opoverload(*args, **keywords)


def custom_op(name: str, *, mutates_args: Iterable[str] = ()) -> Callable[[Function], Any]:
    """Makes a torch operator, named as "package::name", of a function that launches kernels.

    It is torch.library.custom_op, so the function needs type annotations, and register_autograd()
    gives it a gradient. Tracers learn the results' shapes by running it with the launches left out.
    """
    if not HAS_LIBRARY:
        raise RuntimeError(f"custom_op needs torch 2.4 or later, and this is {torch.__version__}")

    def decorate(function: Function) -> Any:
        operator = torch.library.custom_op(name, function, mutates_args=mutates_args)
        operator.__class__ = Operator
        operator._start(function)
        return operator

    return decorate

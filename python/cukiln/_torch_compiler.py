"""Guards against two faults of torch.compile, each of which would silently give wrong results.

Both affect any custom operator, and were seen in torch 2.8 to 2.14. The guards need torch 2.8.
"""

from __future__ import annotations

import functools
from typing import Any

import torch


@functools.cache
def order_writes(operator: Any) -> None:
    """Makes Inductor compute what depends on a tensor before the operator overwrites that tensor.

    Inductor puts off cheap expressions such as `y + 1`, and would compute them from the new `y`.
    This imports Inductor, so call it only while torch traces.
    """
    # Any tensors that Inductor makes as it is imported must be real ones.
    with torch.utils._python_dispatch._disable_current_modes():
        from torch._inductor import lowering
        from torch._inductor.virtualized import V

    lowering.make_fallback(operator, lowering.constrain_to_fake_tensors, warn=False)
    fallback = lowering.lowerings[operator]

    def lower(*args: Any, **keywords: Any) -> Any:
        for parameter, value in torch._library.utils.zip_schema(operator._schema, args, keywords):
            if parameter.alias_info and parameter.alias_info.is_write:
                for tensor in value if isinstance(value, (list, tuple)) else [value]:
                    if tensor is not None:
                        tensor.realize()
                        V.graph.mark_buffer_mutated(tensor.get_name())
        return fallback(*args, **keywords)

    lowering.lowerings[operator] = lower


# The compiler may turn a changing float into a constant after it has made the key for its cache,
# and then use that graph for every other value. The next two functions make it a constant first.


def fixed(value: Any) -> Any:
    """For code that the compiler traces. The graph is then only for this value of a float."""
    if isinstance(value, float):
        return torch.fx.experimental.symbolic_shapes.guard_scalar(value)
    return value


def fix_float_inputs(value: Any) -> None:
    """For a fake function. A float that comes from sizes alone, such as `1 / n`, stays symbolic."""
    from torch.utils._sympy.symbol import SymT, symbol_is_type

    for symbol in value.node.expr.free_symbols if isinstance(value, torch.SymFloat) else ():
        if symbol_is_type(symbol, SymT.FLOAT):
            shapes = value.node.shape_env
            shapes.evaluate_expr(symbol, float(shapes.size_hint(symbol)))

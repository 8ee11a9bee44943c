"""Kernels and the bundled operators as JAX functions, which work inside jax.jit.

XLA calls them directly, with no Python. The operators have the arguments of those in cukiln.ops,
less `out`, `workspace`, `stream` and the options that need an `out`. Only features get a gradient.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax

from . import _xla
from . import ops as _ops
from ._program import Kernel
from ._tuner import Tuner

if not hasattr(jax, "ffi"):
    raise ImportError(f"cukiln.jax needs JAX 0.5 or later, and this is {jax.__version__}")

__all__ = [
    "ball_query",
    "ball_query_dilated",
    "ball_query_stacked",
    "box_overlap",
    "box_overlap_paired",
    "gather",
    "group_stacked",
    "interpolate",
    "interpolate_stacked",
    "knn",
    "knn_stacked",
    "launch",
    "nms",
    "nms_rotated",
    "sample",
    "sample_matrix",
    "sample_stacked",
    "three_nn",
]

_Function = Callable[..., Any]
_GRAPH = _xla.Graph()
_NOT_HERE = ("out", "workspace", "stream", "distances", "keep_empty")


def launch(
    kernel: Kernel | Tuner,
    /,
    *args: Any,
    shared: int = 0,
    cluster: int | tuple[int, ...] | None = None,
    cooperative: bool = False,
    read_only: str | tuple[str, ...] = (),
) -> Any:
    """Launches with the arguments of `kernel.launch`, and gives the arrays that the kernel wrote.

    A pointer that is not to const takes a jax.ShapeDtypeStruct, for a new array that is not
    initialised, or an array, for a copy of it. Several results come as a tuple.
    """
    if not isinstance(kernel, Kernel | Tuner):
        raise TypeError(f"launch() takes a kernel first, as program[name] gives it, not {kernel!r}")
    options = {
        "shared": shared,
        "cluster": cluster,
        "cooperative": cooperative,
        "read_only": read_only,
    }
    results = _xla.launch(kernel, args, options)
    return results[0] if len(results) == 1 else tuple(results)


def _fixed(value: Any) -> Any:
    value = _xla.as_jax(value)
    return jax.lax.stop_gradient(value) if isinstance(value, jax.Array) else value


def _without_gradient(function: _Function) -> _Function:
    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def call(*args: Any, **options: Any) -> Any:
        for name in _NOT_HERE:
            if name in options:
                raise TypeError(
                    f"{function.__name__}() has no `{name}`, as JAX's arrays don't change"
                )
        named = {name: _fixed(value) for name, value in options.items()}
        return function(*map(_fixed, args), **named, stream=_GRAPH)

    return call


sample = _without_gradient(_ops.sample)
sample_matrix = _without_gradient(_ops.sample_matrix)
sample_stacked = _without_gradient(_ops.sample_stacked)
ball_query = _without_gradient(_ops.ball_query)
ball_query_dilated = _without_gradient(_ops.ball_query_dilated)
ball_query_stacked = _without_gradient(_ops.ball_query_stacked)
three_nn = _without_gradient(_ops.three_nn)
knn = _without_gradient(_ops.knn)
knn_stacked = _without_gradient(_ops.knn_stacked)
box_overlap = _without_gradient(_ops.box_overlap)
box_overlap_paired = _without_gradient(_ops.box_overlap_paired)


# ---- Features ------------------------------------------------------------------------------------


def _linear(name: str, axis: int, deterministic: bool, features: Any, *others: Any) -> Any:
    """An operator whose gradient needs the other arrays, and the features' extent along `axis`."""
    function, adjoint = (_without_gradient(getattr(_ops, name + end)) for end in ("", "_grad"))
    features = _xla.as_jax(features)
    extent, dtype = features.shape[axis : axis + 1], features.dtype

    def forward(features: Any, *others: Any) -> Any:
        return function(features, *others), others

    def backward(others: tuple[Any, ...], grad: Any) -> tuple[Any, ...]:
        result = adjoint(grad, *others, *extent, deterministic=deterministic)
        return result.astype(dtype), *[None] * len(others)

    differentiable = jax.custom_vjp(function)
    differentiable.defvjp(forward, backward)
    return differentiable(features, *map(_fixed, others))


def gather(features: Any, indices: Any, *, deterministic: bool = False) -> Any:
    """As cukiln.ops.gather. `deterministic` is for the gradient, as in the next three."""
    return _linear("gather", 2, deterministic, features, indices)


def interpolate(features: Any, indices: Any, weights: Any, *, deterministic: bool = False) -> Any:
    """As cukiln.ops.interpolate."""
    return _linear("interpolate", 2, deterministic, features, indices, weights)


def group_stacked(
    features: Any,
    feature_counts: Any,
    indices: Any,
    index_counts: Any,
    *,
    deterministic: bool = False,
) -> Any:
    """As cukiln.ops.group_stacked."""
    others = feature_counts, indices, index_counts
    return _linear("group_stacked", 0, deterministic, features, *others)


def interpolate_stacked(
    features: Any, indices: Any, weights: Any, *, deterministic: bool = False
) -> Any:
    """As cukiln.ops.interpolate_stacked."""
    return _linear("interpolate_stacked", 0, deterministic, features, indices, weights)


# ---- Non-maximum suppression ---------------------------------------------------------------------


def _suppress(
    function: _Function, *args: Any, classes: Any = None, **options: Any
) -> tuple[Any, Any]:
    if classes is not None and not jax.numpy.issubdtype(classes.dtype, jax.numpy.integer):
        raise TypeError(f"classes should be integers, not {classes.dtype}")
    wide = None if classes is None else _xla.Wide(classes)
    keep, count = _without_gradient(function)(*args, classes=wide, **options)
    return jax.numpy.where(jax.numpy.arange(len(keep)) < count, keep, -1), count[0]


def nms(boxes: Any, scores: Any, threshold: float, **options: Any) -> tuple[Any, Any]:
    """As cukiln.ops.nms, but with a fixed shape: int32 indices padded with -1, and their count."""
    return _suppress(_ops.nms_async, boxes, scores, threshold, **options)


def nms_rotated(boxes: Any, scores: Any, threshold: float, **options: Any) -> tuple[Any, Any]:
    """As cukiln.ops.nms_rotated, with the results of nms() here."""
    return _suppress(_ops.nms_rotated_async, boxes, scores, threshold, **options)

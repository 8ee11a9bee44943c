"""A launch under torch's compiler, exporter, tracers and autograd."""

import copy
import sys
import warnings

import cukiln
import pytest
from support import SAXPY, needs_gpu, run
from tensors import DEVICE, assert_close, rand, torch
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded")]

SCALE = """
__global__ void scale(float *y, const float *x, float2 by, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i] * by.x + by.y;
}
"""
program = cukiln.Program(SAXPY + SCALE)
saxpy, scale = program["saxpy<float>"], program["scale"]
tuned = program.tune("saxpy<float>", space={"B": [64, 128]}, grid="cdiv(n, B)", block="B")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def scaled(x, by=3.0):
    y = torch.empty_like(x)
    scale.launch((x.numel() + 127) // 128, 128, y, x, (by, 1), x.numel())
    return y


def function(x):
    y = scaled(x.sin())
    saxpy.launch(((x.numel() + 63) // 64, 1), 64, y, x, 2.0, x.numel(), shared=16)
    return y.cos()


def expected(x):
    return (x.sin() * 3 + 1 + 2 * x).cos()


class Model(torch.nn.Module):
    def forward(self, x):
        return function(x)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiles_whole(mode):
    compiled = torch.compile(function, fullgraph=True, mode=mode)
    for _ in range(4):
        x = rand(1000)
        assert_close(compiled(x), expected(x))


def test_one_graph_serves_every_size():
    from torch._dynamo.testing import CompileCounterWithBackend

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
    for n in (300, 1000, 7777):
        x = rand(n)
        assert_close(compiled(x), expected(x))
    assert counter.frame_count == 1


def test_compiled_launch_writes_to_an_input_and_a_view():
    @torch.compile(fullgraph=True)
    def add(y, x):
        saxpy.launch(1, 128, y[10:], x, 2.0, 90)
        tuned.launch(y, y, 1.0, 100)

    y, x = rand(100), rand(90)
    wanted = 2 * torch.cat([y[:10], y[10:] + 2 * x])
    add(y, x)
    assert_close(y, wanted)


def test_each_kernel_gets_its_own_graph():
    other = cukiln.Program(SAXPY.replace("+=", "-="))

    @torch.compile(fullgraph=True, backend="aot_eager")
    def apply(chosen, x):
        y = torch.zeros_like(x)
        chosen["saxpy<float>"].launch(1, 32, y, x, 1.0, 32)
        return y

    x = rand(32)
    assert_close(apply(other, x), -x)
    assert_close(apply(program, x), x)


def test_copies_of_a_layer_share_a_graph():
    from torch._dynamo.testing import CompileCounter

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.kernel = saxpy

        def forward(self, y, x):
            self.kernel.launch(1, 32, y, x, 1.0, 32)

    counter, first, y, x = CompileCounter(), Layer(), rand(32).zero_(), rand(32)
    for _ in range(3):
        torch.compile(copy.deepcopy(first), fullgraph=True, backend=counter)(y, x)
    assert_close(y, 3 * x)
    assert counter.frame_count == 1


def test_an_edited_header_makes_another_kernel(tmp_path):
    (tmp_path / "k.cu").write_text('#include "k.cuh"')
    x, names = rand(32), []
    for sign in "+-":
        (tmp_path / "k.cuh").write_text(SAXPY.replace("+=", f"{sign}="))
        kernel, y = cukiln.Program.from_file(tmp_path / "k.cu")["saxpy<float>"], torch.zeros_like(x)
        make_fx(lambda y, x: kernel.launch(1, 32, y, x, 1.0, 32))(y, x)  # noqa: B023
        names.append(kernel._source.graph_name.rstrip("+"))
        assert_close(y, x if sign == "+" else -x)
    assert names[0] != names[1]


@pytest.mark.parametrize("strict", [True, False])
def test_export(strict):
    sizes = {"x": {0: torch.export.Dim("n")}}
    exported = torch.export.export(Model(), (rand(200),), dynamic_shapes=sizes, strict=strict)
    x = rand(999)
    assert_close(exported.module()(x), expected(x))
    assert_close(exported.run_decompositions().module()(x), expected(x))


def test_saved_graph_runs_in_another_process(tmp_path):
    x = rand(200)
    torch.export.save(torch.export.export(Model(), (x,)), tmp_path / "model.pt2")
    torch.save((x, expected(x)), tmp_path / "values.pt")
    code = f"""
import cukiln.torch, torch
model, (x, wanted) = torch.export.load("model.pt2").module(), torch.load("values.pt")
try:
    model(x)
except cukiln.NotFoundError as error:
    print(error)
program = cukiln.Program({SAXPY + SCALE!r})
torch.testing.assert_close(model(x), wanted)
"""
    assert "has not declared the program" in run(sys.executable, "-c", code, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "options", [{}, {"tracing_mode": "fake"}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}]
)
def test_make_fx_records_the_launch(options):
    graph, x = make_fx(function, **options)(rand(100)), rand(100)
    assert_close(graph(x), expected(x))


def test_tracers_that_cannot_record_it_fail():
    with warnings.catch_warnings(), pytest.raises(TypeError, match=r"jit\.trace.*custom_op"):
        warnings.simplefilter("ignore")
        torch.jit.trace(function, rand(100))
    with pytest.raises(TypeError, match=r"torch\.fx.*custom_op"):
        torch.fx.symbolic_trace(lambda y, x: saxpy.launch(1, 1, y, x, 1.0, 1))
    with pytest.raises(TypeError, match=r"use those of cukiln\.torch"):
        make_fx(lambda points: cukiln.ops.sample(points, 2))(rand(1, 8, 3))


def test_jit_records_an_autograd_function():
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = torch.empty_like(x)
            scale.launch(1, 32, y, x, (3, 1), 32)
            return y

    x = rand(32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_close(torch.jit.trace(lambda x: Scale.apply(x), rand(32))(x), 3 * x + 1)


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        (lambda y, x: saxpy.launch(1, 32, y, x.data_ptr(), 1.0, 32), "other than a torch tensor"),
        (lambda y, x: saxpy.launch(1, 32, y, x, 1.0, 32, stream=0), "names a stream"),
        (lambda y, x: saxpy.launch(1, 32, y.data_ptr(), x.data_ptr(), 1.0, 32), "no torch tensor"),
    ],
)
def test_what_a_graph_cannot_hold_is_never_left_out(launch, words):
    from torch.utils.flop_counter import FlopCounterMode

    y, x = rand(32).zero_(), rand(32)
    with pytest.raises(TypeError, match=words):
        make_fx(launch)(y, x)
    with pytest.raises(torch._dynamo.exc.TorchDynamoException, match=f"{words}|DataPtr"):
        torch.compile(launch, fullgraph=True, backend="eager")(y, x)
    torch._dynamo.reset()
    torch.compile(launch, backend="eager")(y, x)
    with FlopCounterMode(display=False):
        launch(y, x)
    assert_close(y, 2 * x)


def test_meta_tensors_launch_nothing():
    assert scaled(torch.empty(5, device="meta")).shape == (5,)


# ---- Autograd ------------------------------------------------------------------------------------


def test_torchs_words_are_found():
    from cukiln import _torch_state

    assert len(_torch_state.layout()) == 8 and _torch_state.watches(torch)[1]


@pytest.mark.parametrize("launch", [lambda *args: saxpy.launch(1, 32, *args), tuned.launch])
def test_overwriting_a_saved_tensor_is_noticed(launch):
    weight, saved, x = rand(32).requires_grad_(), rand(64), rand(32)
    loss = (weight * saved[:32]).sum()
    launch(saved[:32], x, 1.0, 32)
    assert (saved._version, x._version) == (1, 0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        y = torch.zeros(32, device=DEVICE)
        launch(y, x, 1.0, 32)
    assert_close(y, x)


def test_read_only_keeps_a_version():
    y = rand(32)
    saxpy.launch(1, 32, y, y, 1.0, 0, read_only="y")
    assert y._version == 0


@cukiln.torch.custom_op("cukiln_tests::affine")
def affine(x: torch.Tensor, by: float = 3.0) -> torch.Tensor:
    return scaled(x.contiguous(), by)


def save(ctx, inputs, output):
    ctx.by = inputs[1]


def backward(ctx, grad):
    if ctx.by == 7:  # Under torch.func, a gradient must be made of operators.
        return affine(grad, ctx.by) - 1, None
    return scaled(grad.contiguous(), ctx.by) - 1, None


affine.register_autograd(backward, setup_context=save)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_operator_passes_opcheck(requires_grad):
    torch.library.opcheck(affine, (rand(5, 40).requires_grad_(requires_grad), 2.0))


@pytest.mark.parametrize("wrap", [lambda call: call, torch.compile(fullgraph=True)])
def test_operator_has_its_gradient(wrap):
    x = rand(200).requires_grad_()
    y = wrap(lambda x: affine(x) + affine(x, 2.0) + affine(by=5.0, x=x.sin()))(x)
    assert_close(y, 5 * x + 5 * x.sin() + 3)
    assert_close(torch.autograd.grad(y.sum(), x)[0], 5 + 5 * x.detach().cos())


def test_operator_under_torch_func():
    x = rand(20)
    assert_close(torch.func.grad(lambda x: affine(x, 7.0).sum())(x), torch.full_like(x, 7))
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(affine, (x,), (x,))


def test_finding_shapes_drops_no_real_launch():
    table = cukiln.Buffer(32, "float32")

    @cukiln.torch.custom_op("cukiln_tests::fills_a_table")
    def fills(x: torch.Tensor) -> torch.Tensor:
        saxpy.launch(1, 32, table, table, 1.0, 32)
        return x.clone()

    with pytest.raises(TypeError, match="register_fake"):
        make_fx(lambda x: fills(x), tracing_mode="fake")(rand(3))


def test_operator_is_seen_by_every_tracer():
    x, other = rand(50), rand(50)

    def call(x):
        return affine(x)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_close(torch.jit.trace(call, x)(other), 3 * other + 1)
    for options in ({}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}):
        graph = make_fx(call, **options)(x)
        assert "affine" in graph.code and "launch" not in graph.code
    assert_close(torch.fx.symbolic_trace(call)(other), 3 * other + 1)
    assert_close(affine(torch._neg_view(x)), 1 - 3 * x)
    with pytest.raises(RuntimeError, match="missing"):
        affine(by=1.0)

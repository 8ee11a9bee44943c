"""What differs between torch's versions: importing, tracing, saving graphs and autograd.

These need no GPU, so `scripts/test-python --with torch=VERSION` can run them with a CPU build.
No kernel runs: launches are recorded, and the operators get tensors on the meta device.
"""

import importlib
import io
import pkgutil

import cukiln
import cukiln.compat
import pytest
from support import counts, last_launch, needs_driver, needs_fake
from tensors import torch
from torch.fx.experimental.proxy_tensor import make_fx

ops = importlib.import_module("cukiln.torch")
pytestmark = needs_driver


def needs_torch(version):
    return pytest.mark.skipif(torch.__version__ < version, reason=f"needs torch {version}")


program = cukiln.Program("""
__global__ void clear(float *y) {}
__global__ void norm(float *y, const float *x, int n, float scale, float epsilon) {}
""")
clear, norm = program["clear"], program["norm"]
tuned = program.tune("clear", space={"B": [32, 64]}, grid="1", block="B")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    if hasattr(torch, "compiler"):
        torch.compiler.reset()


def module_of(function):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return Model()


def saved_and_loaded(function, example, axis, strict):
    """The graph is for any size along the axis."""
    sizes = {"x": {axis: torch.export.Dim("n", max=1024)}}
    exported = torch.export.export(
        module_of(function), (example,), dynamic_shapes=sizes, strict=strict
    )
    file = io.BytesIO()
    torch.export.save(exported, file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def test_every_module_imports():
    for found in pkgutil.walk_packages(cukiln.compat.__path__, "cukiln.compat."):
        assert importlib.import_module(found.name).__name__ == found.name


# ---- Launches ------------------------------------------------------------------------------------


@pytest.fixture
def on_gpu(monkeypatch):
    """Makes real tensors in the fake GPU's memory. A torch with no CUDA needs help to hold them."""
    if torch.version.cuda:
        pytest.skip("this torch would call the real CUDA runtime")
    for name in "init", "_lazy_init":
        monkeypatch.setattr(torch.cuda, name, lambda: None)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 0, raising=False)
    return lambda *buffer: torch.utils.dlpack.from_dlpack(cukiln.Buffer(*buffer).__dlpack__())


@needs_fake
def test_tensors_are_read_and_checked(on_gpu):
    """After the first round, cukiln may read torch's memory instead of asking it."""
    for _ in range(2):
        y, x, negated = (on_gpu((8, 8), "float32") for _ in range(3))
        torch._C._set_neg(negated, True)
        norm.launch(1, 32, y, x, 32, 1.0, 1.0)
        received = [int.from_bytes(last_launch().argument(i), "little") for i in range(2)]
        assert received == [y.data_ptr(), x.data_ptr()]
        for bad, words in (
            (on_gpu(64, "int32"), "int32"),
            (negated, "negated"),
            (torch.zeros(64), "on the CPU"),
        ):
            with pytest.raises((TypeError, ValueError), match=rf"argument 2 \(x\).*{words}"):
                norm.launch(1, 32, y, bad, 32, 1.0, 1.0)


@needs_fake
@needs_torch("2.1")
def test_autograd_is_told_of_writes(on_gpu):
    y, x = on_gpu(64, "float32"), on_gpu(64, "float32")
    for count in 1, 2:
        norm.launch(1, 32, y, x, 32, 1.0, 1.0)
        assert (y._version, x._version) == (count, 0)


@needs_fake
@pytest.mark.filterwarnings("ignore")
def test_jit_trace_allows_what_an_autograd_function_does(on_gpu):
    features, idx, out = (
        on_gpu((1, 2, 8), "float32"),
        on_gpu((1, 4), "int32"),
        on_gpu((1, 2, 4), "float32"),
    )

    class Recorded(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            clear.launch(1, 32, features)
            cukiln.ops.gather(features, idx, out=out)
            return x + 1

    traced = torch.jit.trace(lambda x: Recorded.apply(x), torch.zeros(3), check_trace=False)
    before = counts().launches
    traced(torch.zeros(3))
    assert counts().launches == before + 2


@pytest.fixture
def launches(monkeypatch):
    """The arguments of each launch that a graph makes, less its tensors."""
    from cukiln import _torch_launch

    parse, seen = _torch_launch._parse, []

    def record(*args, **_):
        seen.append([value for value in args if not torch.is_tensor(value)])

    monkeypatch.setattr(_torch_launch, "_parse", lambda text: (record, *parse(text)[1:]))
    return seen


def with_every_kind_of_number(x):
    y, n = torch.empty_like(x), x.shape[0]
    tuned.launch(y)
    clear.launch(1, n, y)
    norm.launch(1, n, y, x, n, 0.5, 0.25)
    return y


def with_a_float_from_a_size(x):
    y, n = torch.empty_like(x), x.shape[0]
    norm.launch(1, n, y, x, n, 1 / n, 0.25)
    return y


CASES = [
    (with_every_kind_of_number, [[], [1, 16], [1, 16, 16, 0.5, 0.25]]),
    (with_a_float_from_a_size, [[1, 16, 16, 1 / 16, 0.25]]),
]


@needs_torch("2.8")
@pytest.mark.parametrize(("function", "wanted"), CASES)
def test_launches_are_compiled(launches, function, wanted):
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    compiled(torch.zeros(8))
    launches.clear()
    compiled(torch.zeros(16))
    assert launches == wanted


@needs_torch("2.8")
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("function", "wanted"), CASES)
def test_launches_are_saved(launches, function, wanted, strict):
    saved_and_loaded(function, torch.zeros(8), 0, strict)(torch.zeros(16))
    assert launches == wanted


@needs_torch("2.8")
def test_a_launch_that_release_0_2_0_saved(launches):
    """Users' files hold this form, which includes the program's hash. It must never change."""
    arguments = "('i', 0), ('n', 1), ('w', 0), ('r', 0), ('n', 2), ('s', 0), ('f', 0)"
    text = f"""('22a454766ffb55f23f04ca74f5210081', "'norm'", ({arguments}), ())"""
    y, x = torch.zeros(16), torch.zeros(16)
    torch.ops.cukiln.launch([y], [x], [1, -16, -16], [0.25], [0.5], text)
    assert launches == [[1, 16, 16, 0.5, 0.25]]


def on_a_stream(y):
    clear.launch(1, 32, y + 1, stream=0)


@needs_torch("2.1")
def test_a_launch_that_a_graph_cannot_hold_is_never_left_out():
    """The refusal of the tensor shows that the launch was reached."""
    with pytest.raises(TypeError, match="on the CPU"):
        torch.compile(on_a_stream, backend="eager")(torch.zeros(32))
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.TorchDynamoException):
        torch.compile(on_a_stream, fullgraph=True, backend="eager")(torch.zeros(32))


@needs_torch("2.3")
def test_make_fx_refuses_it_too():
    with pytest.raises(TypeError, match="cannot trace"):
        make_fx(on_a_stream)(torch.zeros(32))


@needs_torch("2.1")
def test_a_compiled_function_may_look_its_kernel_up(launches):
    def look_up(y):
        program["clear"].launch(1, 32, y)

    compiled = torch.compile(look_up, backend="eager")
    if torch.__version__ < "2.8":
        with pytest.raises(TypeError, match="on the CPU"):
            compiled(torch.zeros(32))
    else:
        compiled(torch.zeros(32))
        assert launches == [[1, 32]]


# ---- custom_op -----------------------------------------------------------------------------------


@pytest.fixture(scope="module")
def cube():
    @ops.custom_op("cukiln_tests::cube")
    def cube(x: torch.Tensor, times: float = 1.0) -> torch.Tensor:
        return x**3 * times

    def save(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.times = inputs[1]

    def backward(ctx, grad):
        return 3 * ctx.times * ctx.saved_tensors[0] ** 2 * grad, None

    cube.register_autograd(backward, setup_context=save)
    return cube


@needs_torch("2.4")
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_custom_op_has_its_gradient(cube, backend):
    def total(x):
        return (cube(x) + cube(x, times=2.0)).sum()

    x = torch.rand(5, requires_grad=True)
    call = torch.compile(total, fullgraph=True, backend=backend) if backend else total
    torch.testing.assert_close(call(x.detach()), 3 * (x.detach() ** 3).sum())
    torch.testing.assert_close(torch.autograd.grad(call(x), x)[0], 9 * x.detach() ** 2)


@needs_torch("2.4")
def test_custom_op_under_torchs_tools(cube):
    x = torch.rand(5)
    torch.library.opcheck(cube, (x.clone().requires_grad_(), 2.0))
    torch.testing.assert_close(torch.func.grad(lambda x: cube(x).sum())(x), 3 * x**2)
    torch.testing.assert_close(saved_and_loaded(cube, torch.rand(8), 0, False)(x), x**3)


# ---- The operators -------------------------------------------------------------------------------


def pipeline(x):
    features = x.transpose(1, 2)
    centres = ops.gather_operation(features, ops.furthest_point_sample(x, 8)).transpose(1, 2)
    pooled = ops.QueryAndGroup(0.5, 4)(x, centres, features).sum(3)
    distances, nearest = ops.three_nn(x, centres)
    return ops.three_interpolate(pooled, nearest, distances)


def cloud(n):
    return torch.empty(2, n, 3, device="meta")


def test_an_operator_refuses_a_tensor_on_the_cpu():
    with pytest.raises((TypeError, ValueError), match="points of sample"):
        ops.furthest_point_sample(torch.zeros(1, 8, 3), 2)


@needs_torch("2.4")
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_operators_have_shapes_and_gradients(backend):
    call = torch.compile(pipeline, fullgraph=True, backend=backend) if backend else pipeline
    x = cloud(40).requires_grad_()
    result = call(x)
    assert result.shape == (2, 6, 40)
    assert torch.autograd.grad(result.sum(), x)[0].shape == x.shape


@needs_torch("2.4")
def test_operators_under_torch_func():
    assert torch.func.grad(lambda x: pipeline(x).sum())(cloud(40)).shape == (2, 40, 3)
    assert torch.func.jvp(pipeline, (cloud(40),), (cloud(40),))[1].shape == (2, 6, 40)
    assert torch.vmap(pipeline)(cloud(40).expand(5, -1, -1, -1)).shape == (5, 2, 6, 40)


@needs_torch("2.4")
@pytest.mark.parametrize("strict", [False, True])
def test_operators_are_saved(strict):
    assert saved_and_loaded(pipeline, cloud(40), 1, strict)(cloud(50)).shape == (2, 6, 50)


@needs_torch("2.4")
def test_an_extensions_wrapper_is_compiled():
    """Before 2.8 it runs between graphs, and so meets the tensors themselves."""
    from cukiln.compat import pointnet2_cuda

    def sample(x):
        b, n, _ = x.shape
        picks = x.new_empty(b, 9, dtype=torch.int32)
        pointnet2_cuda.furthest_point_sampling_wrapper(b, n, 9, x, x.new_empty(b, n), picks)
        return picks

    if torch.__version__ < "2.8":
        with pytest.raises(TypeError, match="not an array on a CUDA GPU"):
            torch.compile(sample, backend="aot_eager")(torch.zeros(2, 40, 3))
    else:
        assert torch.compile(sample, fullgraph=True, backend="aot_eager")(cloud(40)).shape == (2, 9)

"""What Inductor, the default backend of torch.compile, gets wrong unless cukiln guards against it.

Each function is compiled, and compared with a plain formula. Where there is no GPU, the tensors are
on the CPU, and torch plays the kernel.
"""

import importlib

import cukiln
import pytest
from support import SAXPY, needs_driver
from tensors import assert_close, torch

ops = importlib.import_module("cukiln.torch")
pytestmark = [needs_driver, pytest.mark.skipif(torch.__version__ < "2.8", reason="needs torch 2.8")]
saxpy = cukiln.Program(SAXPY)["saxpy<float>"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def rand(*shape):
    return torch.rand(shape, device=DEVICE)


@pytest.fixture(scope="module", autouse=True)
def _empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        yield


@pytest.fixture(autouse=True)
def _kernel(monkeypatch):
    from cukiln import _torch_launch

    def play(_grid, _block, y, x, a, n, **_):
        y.view(-1)[:n].add_(x.view(-1)[:n], alpha=a)

    torch.compiler.reset()
    if DEVICE == "cpu":
        parse = _torch_launch._parse
        monkeypatch.setattr(_torch_launch, "_parse", lambda text: (play, *parse(text)[1:]))


def add(y, x, a=1.0):
    saxpy.launch((y.numel() + 63) // 64, 64, y, x, a, y.numel())


def test_a_launch_writes_to_a_copy_of_any_size():
    @torch.compile(fullgraph=True, dynamic=True)
    def tripled(x):
        y = x.clone()
        add(y, x, 2.0)
        return y

    for x in rand(100), rand(333), rand(7, 9):
        assert_close(tripled(x), 3 * x)


def test_strides_are_kept():
    @torch.compile(fullgraph=True)
    def transposed(x):
        y = x.t().cos().contiguous()
        add(y, x.t().sin().contiguous())
        return y + 1

    x = rand(6, 1030)
    assert_close(transposed(x), (x.cos() + x.sin() + 1).t())


def test_a_bool_may_come_from_a_size():
    @torch.compile(fullgraph=True, dynamic=True)
    def first_if_long(x):
        y = torch.zeros_like(x)
        saxpy.launch(1, 64, y, x, 1.0, x.numel() > 5)
        return y[0]

    for x in rand(4), rand(9):
        assert_close(first_if_long(x), x[0] * (len(x) > 5))


@pytest.fixture(scope="module")
def add_as_operator():
    @ops.custom_op("cukiln_tests::add", mutates_args=["y"])
    def add_in_place(y: torch.Tensor, x: torch.Tensor, a: float = 1.0) -> None:
        y.add_(x, alpha=a)

    return add_in_place


@pytest.fixture(scope="module")
def add_as_wrapper():
    from cukiln._torch_register import fills

    @fills("tests_add", "y")
    def add_in_place(y: "Tensor", x: "Tensor", a: "float") -> None:  # noqa: F821
        y.add_(x, alpha=a)

    return add_in_place


@pytest.fixture(params=["launch", "operator", "wrapper"])
def writer(request):
    return add if request.param == "launch" else request.getfixturevalue(f"add_as_{request.param}")


def test_a_value_is_computed_before_its_input_is_overwritten(writer):
    @torch.compile(fullgraph=True)
    def twice(x):
        y = torch.zeros_like(x)
        writer(y, x, 1.0)
        z = y + 1
        writer(y, z, 1.0)
        return y + z

    x = rand(4, 6)
    assert_close(twice(x), 3 * x + 2)


def test_so_is_a_value_in_a_gradient():
    @ops.custom_op("cukiln_tests::add_in_gradient", mutates_args=["y"])
    def writer(y: torch.Tensor, x: torch.Tensor) -> None:
        y.add_(x)

    @ops.custom_op("cukiln_tests::copy")
    def copy(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    def backward(_ctx, grad):
        y = torch.zeros_like(grad)
        writer(y, grad)
        z = y + 1
        writer(y, z)
        return y + z

    copy.register_autograd(backward)
    x, grad = rand(4, 6).requires_grad_(), rand(4, 6)
    torch.compile(lambda x: copy(x), fullgraph=True)(x).backward(grad)
    assert_close(x.grad, 3 * grad + 2)


def test_a_float_that_changes_is_not_stale(writer):
    @torch.compile(fullgraph=True)
    def scaled(x, a):
        y = x * a
        writer(y, x, a * 2)
        return y

    x = rand(32)
    for a in 1.5, 2.5, 3.5, 4.5:
        assert_close(scaled(x, a), 3 * a * x)

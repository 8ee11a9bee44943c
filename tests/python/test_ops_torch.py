"""cukiln.torch, and the modules of cukiln.compat, with the real torch on a real GPU."""

import copy
import importlib
import pickle
import sys
from pathlib import Path

import cukiln.compat
import pytest
from recorded import BOXES, POINTS, TOUCHING
from support import needs_gpu, run
from tensors import (
    DEVICE,
    assert_close,
    assert_same,
    pick,
    plain_gather,
    plain_interpolate,
    put,
    rand,
    torch,
)

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded")]
utils = importlib.import_module("cukiln.torch")
cukiln.compat.install()
cuda = importlib.import_module("pointnet2_cuda")
ext = importlib.import_module("pointnet2._ext")
modules = importlib.import_module("pointnet2_ops.pointnet2_modules")


def random_boxes(n):
    corners = 200 * rand(n, 2)
    return torch.cat((corners, corners + 5 + 40 * rand(n, 2)), dim=1), rand(n)


# ---- cukiln.torch --------------------------------------------------------------------------------


@pytest.mark.parametrize("name", POINTS)
def test_recorded_points(name):
    case = POINTS[name]
    xyz, centres, radius = put(case["xyz"]), put(case["centres"]), case["radius"]
    (b, n, _), (_, m, s) = xyz.shape, case["ball_query"].shape
    picks = case["fps_pointnet2_ops"].shape[1]
    assert_same(utils.furthest_point_sample(xyz, picks), case["fps_pointnet2_ops"])
    assert_same(ext.furthest_point_sampling(xyz, picks), case["fps_pointnet2_ops"])
    assert_same(utils.furthest_point_sample(xyz, picks, flavour="cuda"), case["fps_pointnet2_cuda"])
    idx, temp = pick(9, b, picks), torch.full((b, n), 1e10, device=DEVICE)
    assert cuda.furthest_point_sampling_wrapper(b, n, picks, xyz, temp, idx) == 1
    assert_same(idx, case["fps_pointnet2_cuda"])

    assert_same(utils.ball_query(radius, s, xyz, centres), case["ball_query"])
    assert_same(ext.ball_query(centres, xyz, radius, s), case["ball_query"])
    idx = pick(1, b, m, s)
    assert cuda.ball_query_wrapper(b, n, m, radius, s, centres, xyz, idx) == 1
    assert_same(idx, case["ball_query"])

    squares, nearest = put(case["three_nn_dist2"]), put(case["three_nn_idx"])
    filled = [rand(b, n, 3), pick(9, b, n, 3)]
    assert cuda.three_nn_wrapper(b, n, m, xyz, centres, *filled) is None
    for actual in filled, ext.three_nn(xyz, centres):
        torch.testing.assert_close(actual, [squares, nearest], rtol=0, atol=0)
    rooted = utils.three_nn(xyz.requires_grad_(), centres)
    torch.testing.assert_close(rooted, (squares.sqrt(), nearest), rtol=0, atol=0)
    assert not rooted[0].requires_grad


def test_matrix_and_shell():
    line = put([[[x, 0.0, 0.0] for x in (1, 2, 4, 8)]])
    matrix = (line[:, :, :1] - line[:, None, :, 0]).abs()
    idx = pick(1, 1, 3)
    assert cuda.furthest_point_sampling_with_dist_wrapper(1, 4, 3, matrix, rand(1, 4) + 99, idx)
    assert utils.furthest_point_sample_with_dist(matrix, 3).tolist() == idx.tolist() == [[0, 3, 2]]

    centres, idx = put([[[1.0, 0, 0], [99, 0, 0]]]), pick(1, 1, 2, 3) + 7
    assert utils.ball_query_dilated(4, 2, 3, line, centres).tolist() == [[[0, 2, 0], [0, 0, 0]]]
    assert cuda.ball_query_dilated_wrapper(1, 4, 2, 4, 2, 3, centres, line, idx) == 1
    assert idx.tolist() == [[[0, 2, 0], [7, 7, 7]]]


def feature_cases():
    yield utils.gather_operation, plain_gather, (pick(40, 2, 17),)
    yield utils.grouping_operation, plain_gather, (pick(40, 2, 5, 9).long().transpose(1, 2),)
    yield utils.three_interpolate, plain_interpolate, (pick(40, 2, 17, 3), rand(2, 17, 3))


def test_gradients_with_outputs_changed_in_place():
    def derivatives(function, leaf, rest):
        features = leaf.transpose(1, 2) * 1
        out = function(features, *rest)
        out -= 0.5
        (grad,) = torch.autograd.grad(out.square().sum(), leaf, create_graph=True)
        return out, grad, torch.autograd.grad(grad.sum(), leaf)

    for ours, plain, rest in feature_cases():
        leaf = rand(2, 40, 6).requires_grad_()
        assert_close(derivatives(ours, leaf, rest), derivatives(plain, leaf, rest))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    for ours, _, rest in feature_cases():
        features = rand(2, 6, 40).to(dtype).requires_grad_()
        exact = ours(features.float(), *rest)
        assert_same(ours(features, *rest), exact.to(dtype))
        with torch.autocast(DEVICE, dtype):
            out = ours(features, *rest)
        assert_same(out, exact)
        out.sum().backward()
        assert features.grad.dtype == dtype


def test_refusals_and_wide_indices():
    with pytest.raises(TypeError, match=r"points of sample.*float64"):
        utils.furthest_point_sample(rand(1, 4, 3).double(), 2)
    with pytest.raises(TypeError, match=r"boxes of nms.*not an array on a CUDA GPU"):
        utils.nms(torch.ones(2, 4), torch.ones(2), 0.5)
    assert utils.gather_operation(rand(1, 1, 4), put([[2**32 + 1]])).item() == 0


def test_nms():
    for case in BOXES.values():
        keep = utils.nms(put(case["boxes"]), put(case["scores"]), case["iou_threshold"])
        assert_same(keep, case["keep"])
    boxes, scores = put(TOUCHING), put([1.0, 2.0])
    legacy = importlib.import_module("cukiln.compat.legacy_nms")
    assert utils.nms(boxes, scores, 0.4).tolist() == [1, 0]
    assert legacy.nms(boxes, scores, 0.4).tolist() == [1]
    assert legacy.pth_nms(torch.cat((boxes, scores[:, None]), dim=1), 0.4).tolist() == [1]
    assert_same(utils.batched_nms(rand(0), rand(0), pick(1, 0), 0.5), put([], torch.int64))


@pytest.mark.parametrize("n", [1, 900, 5000, 26000])
def test_nms_against_torchvision(n):
    theirs = pytest.importorskip("torchvision").ops
    boxes, scores, classes = random_boxes(n)[0], put(torch.randperm(n).float()), pick(5, n)
    assert_same(utils.nms(boxes, scores, iou_threshold=0.5), theirs.nms(boxes, scores, 0.5))
    expected = theirs.batched_nms(boxes, scores, classes, 0.5)
    assert_same(utils.batched_nms(boxes, scores, classes, iou_threshold=0.5), expected)


def test_current_stream_and_graph():
    xyz, (boxes, scores) = rand(2, 9000, 3), random_boxes(500)
    expected = utils.furthest_point_sample(xyz, 50), utils.nms(boxes, scores, 0.5)
    graph, copied = torch.cuda.CUDAGraph(), torch.zeros_like(xyz)
    with torch.cuda.graph(graph):
        picks = utils.furthest_point_sample(copied, 50)
        keep, count = cukiln.ops.nms_async(boxes, scores, 0.5)
    copied.copy_(xyz)
    graph.replay()
    assert_same(picks, expected[0])
    assert_same(keep[: count.item()], expected[1])


def test_registrations():
    xyz, features = rand(2, 40, 3).requires_grad_(), rand(2, 6, 40).requires_grad_()
    taps, weights = pick(40, 2, 40, 3), rand(2, 40, 3)
    for name, *arguments in (
        ("sample", xyz, 5, "cuda"),
        ("sample_matrix", rand(2, 9, 9), 5),
        ("ball_query", xyz[:, :7], xyz, 0.5, 4),
        ("ball_query_dilated", xyz[:, :7], xyz, 0.1, 0.5, 4),
        ("three_nn", xyz, xyz[:, :7]),
        ("gather", features, taps),
        ("gather_grad", features, pick(9, 2, 40), 9),
        ("interpolate", features, taps, weights),
        ("interpolate_grad", features, taps, weights, 50),
        ("nms", *random_boxes(50), 0.5, pick(3, 50).long(), 0),
    ):
        checks = "test_schema", "test_autograd_registration", "test_faketensor"
        operator = getattr(torch.ops.cukiln, name).default
        torch.library.opcheck(operator, tuple(arguments), test_utils=checks)


def pipeline(xyz, features):
    centres = utils.gather_operation(xyz.transpose(1, 2), utils.furthest_point_sample(xyz, 8))
    centres = centres.transpose(1, 2)
    pooled = utils.QueryAndGroup(0.5, 4)(xyz, centres, features).mul_(2).sum(3)
    distances, nearest = utils.three_nn(xyz, centres)
    return utils.three_interpolate(pooled, nearest, distances.add_(1))


@pytest.mark.parametrize(("backend", "dynamic"), [("inductor", False), ("aot_eager", True)])
def test_compile(backend, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(pipeline, backend=backend, dynamic=dynamic, fullgraph=True)
    for n in (40, 50) if dynamic else (40,):
        xyz, features = rand(2, n, 3), rand(2, 6, n).bfloat16().requires_grad_()
        with torch.autocast(DEVICE, torch.bfloat16):
            outs = compiled(xyz, features), pipeline(xyz, features)
        assert_close(*outs)
        grads = [torch.autograd.grad(out.sum(), features) for out in outs]
        torch.testing.assert_close(*grads)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_compiled_nms(fullgraph):
    def best(boxes, scores, classes):
        return boxes[utils.batched_nms(boxes, scores, classes, 0.5)]

    torch.compiler.reset()
    arguments = *random_boxes(300), pick(3, 300)
    compiled = torch.compile(best, backend="aot_eager", fullgraph=fullgraph)
    assert_same(compiled(*arguments), best(*arguments))


def test_compiled_radius_is_not_stale():
    def balls(xyz, radius):
        return utils.ball_query(radius * 2, 8, xyz * radius, xyz)

    torch.compiler.reset()
    compiled, xyz = torch.compile(balls, fullgraph=True), rand(2, 200, 3)
    for radius in 0.0625, 0.125, 0.25, 0.5:
        assert_same(compiled(xyz, radius), balls(xyz, radius))


@pytest.mark.filterwarnings("ignore")
def test_other_tracers_see_the_operators():
    from torch.fx.experimental.proxy_tensor import make_fx

    class Pipeline(torch.nn.Module):
        forward = staticmethod(pipeline)

    example, other = [(rand(2, 40, 3), rand(2, 6, 40)) for _ in range(2)]
    exported = torch.export.export(Pipeline(), example).module()
    for traced in exported, make_fx(pipeline)(*example), torch.jit.trace(pipeline, example):
        assert_close(traced(*other), pipeline(*other))
    assert pipeline(*(tensor.to("meta") for tensor in example)).shape == (2, 9, 40)


# ---- cukiln.compat -------------------------------------------------------------------------------


def test_extensions_move_features():
    b, c, n, m = 2, 6, 40, 17
    features, weight = rand(b, c, n).requires_grad_(), rand(b, m, 3)
    for name, plain, sizes, grad_sizes, rest in (
        ("gather_points", plain_gather, (n, m), (n, m), (pick(n, b, m),)),
        ("group_points", plain_gather, (n, m, 4), (n, m, 4), (pick(n, b, m, 4),)),
        ("three_interpolate", plain_interpolate, (n, m), (m, n), (pick(n, b, m, 3), weight)),
    ):
        expected = plain(features, *rest)
        grad, status = torch.rand_like(expected), None if name.startswith("three") else 1
        (expected_grad,) = torch.autograd.grad(expected, features, grad)
        out = getattr(ext, name)(features, *rest)
        assert not out.requires_grad
        assert_close(out, expected)
        assert_close(getattr(ext, f"{name}_grad")(grad, *rest, n), expected_grad)

        # Flat and too long, as only the integers count.
        flat, ones = rand(expected.numel() + 5), torch.ones_like(features)
        assert getattr(cuda, f"{name}_wrapper")(b, c, *sizes, features, *rest, flat) == status
        assert_same(flat[:-5], out.flatten())
        assert getattr(cuda, f"{name}_grad_wrapper")(b, c, *grad_sizes, grad, *rest, ones) == status
        assert_close(ones, expected_grad + 1)
    with pytest.raises(ValueError, match="out has 5 elements"):
        cuda.gather_points_wrapper(b, c, n, m, features, pick(n, b, m), rand(5))


@pytest.mark.parametrize("flavour", ["ops", "cuda"])
def test_compiling_a_models_own_function(flavour):
    class Gather(torch.autograd.Function):
        @staticmethod
        def forward(ctx, features, idx):
            ctx.save_for_backward(idx)
            if flavour == "ops":
                return ext.gather_points(features, idx)
            out = features.new_empty(2, 6, 17)
            cuda.gather_points_wrapper(2, 6, 40, 17, features, idx, out)
            return out

        @staticmethod
        def backward(ctx, grad):
            return ext.gather_points_grad(grad, *ctx.saved_tensors, 40), None

    def model(features, idx):
        return Gather.apply(features * 2, idx) + 1

    torch.compiler.reset()
    features, idx = rand(2, 6, 40).requires_grad_(), pick(40, 2, 17)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    outs = compiled(features, idx), plain_gather(features * 2, idx) + 1
    assert_close(*outs)
    assert_close(*[torch.autograd.grad(out.sum(), features) for out in outs])


def test_checkpoint_keys():
    widths = [[6, 8, 9], [6, 5]]
    layer = modules.PointnetSAModuleMSG(4, [0.1, 0.2], [2, 3], widths)
    norm = "weight", "bias", "running_mean", "running_var", "num_batches_tracked"
    assert list(layer.state_dict()) == [
        key
        for i, j in ((0, 0), (0, 3), (1, 0))
        for key in (f"mlps.{i}.{j}.weight", *(f"mlps.{i}.{j + 1}.{name}" for name in norm))
    ]
    assert layer.mlps[0][0].weight.shape == (8, 9, 1, 1) and widths == [[6, 8, 9], [6, 5]]
    keys = list(modules.PointnetFPModule([6, 8, 9], bn=False).state_dict())
    assert keys == ["mlp.0.weight", "mlp.0.bias", "mlp.2.weight", "mlp.2.bias"]
    assert b"pointnet2_ops.pointnet2_modules" in pickle.dumps(layer)
    assert pickle.loads(pickle.dumps(copy.deepcopy(layer))).npoint == 4


def test_layers():
    """With no convolutions, each layer's output can be written down."""
    xyz, features = rand(2, 40, 3) + 1, rand(2, 6, 40)
    joined = torch.cat((xyz.transpose(1, 2), features), dim=1)
    centres, pooled = modules.PointnetSAModule([6], 8, 0.4, 5)(xyz, features)
    assert_same(centres.mT, plain_gather(xyz.mT, utils.furthest_point_sample(xyz, 8)))
    grouped = plain_gather(joined, utils.ball_query(0.4, 5, xyz, centres))
    grouped[:, :3] -= centres.mT.unsqueeze(3)
    assert_same(pooled, grouped.amax(3))
    bare = modules.PointnetSAModule([6], 8, 0.4, 5, use_xyz=False)(xyz, features)[1]
    assert_same(bare, pooled[:, 3:])
    nothing, whole = modules.PointnetSAModule([6])(xyz, features)
    assert nothing is None
    assert_same(whole, joined.amax(2, keepdim=True))

    spread = modules.PointnetFPModule([15])
    distances, nearest = (xyz[:, :, None] - centres[:, None]).norm(dim=3).topk(3, largest=False)
    weights = torch.nn.functional.normalize(1 / (distances + 1e-8), p=1, dim=2)
    expected = torch.cat((plain_interpolate(pooled, nearest, weights), features), dim=1)
    assert_close(spread(xyz, centres, features, pooled), expected)
    assert_same(spread(xyz, None, None, whole), whole.expand(2, 9, 40))


def test_example_learns():
    example = Path(__file__).parents[2] / "examples" / "train_pointnet.py"
    assert "the loss went from" in run(sys.executable, example, "--autocast").stdout

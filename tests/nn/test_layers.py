"""Every layer against its literal formula, and against what torch users expect."""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from shapeclf.errors import ShapeclfError
from shapeclf.morphology import grey
from shapeclf.nn import GeneralizedConv2d, HitOrMiss2d, MiniVGG
from shapeclf.nn.init import ALTERNATIVES, variance_ratio
from tests.naive import layers as naive

# ruff: noqa: E402

MASKS = [
    {},
    {"non_intersecting": True},
    {"dont_care": True, "threshold": 2.0},
    {"non_intersecting": True, "dont_care": True, "threshold": 2.0},
    {"variant": "single"},
    {"variant": "hit"},
    {"variant": "miss"},
]
HARD, SOFT = (HitOrMiss2d, {}), (HitOrMiss2d, {"alpha": 1.0})
GC2 = (GeneralizedConv2d, {"variant": "gc2"})
EVERY_LAYER = [
    *((HitOrMiss2d, {**masks, "alpha": alpha}) for masks in MASKS for alpha in (None, 1.0)),
    *((GeneralizedConv2d, {"variant": name}) for name in ("gc1", "gc2", "softmin", "softmax")),
    (GeneralizedConv2d, {"variant": "gc1", "alpha": (0.5, 2.0)}),
    (GeneralizedConv2d, {"variant": "gc2", "alpha": (None, 0.5)}),
]
each_kind = pytest.mark.parametrize("kind", [HARD, SOFT, GC2], ids=["hard", "soft", "gc2"])


def build(kind, *sizes, **more):
    layer_class, options = kind
    unscaled = {"rescale": False} if layer_class is HitOrMiss2d else {}
    return layer_class(*sizes, **{**options, **unscaled, **more})


def assert_matches_formula(kind, layer, image, tolerance, **geometry):
    """Compare values and gradients, relative to the largest of each, with a float64 reference."""
    formula = naive.hit_or_miss if kind[0] is HitOrMiss2d else naive.generalized
    ours = {"image": image.requires_grad_(), **dict(layer.named_parameters())}
    theirs = {name: value.detach().cpu().double().requires_grad_() for name, value in ours.items()}
    weights = {name: value for name, value in theirs.items() if name != "image"}
    got = layer(image).flatten(2)
    expected = naive.apply(formula, theirs["image"], weights, kind[1], **geometry)
    grad = torch.randn_like(expected)
    got.backward(grad.to(got))
    expected.backward(grad)
    pairs = [(got, expected, tolerance / 50)]
    pairs += [(ours[name].grad, theirs[name].grad, tolerance) for name in ours]
    for mine, literal, allowed in pairs:
        limit = allowed * max(1, literal.abs().max().item())
        torch.testing.assert_close(mine.cpu().double(), literal, rtol=0, atol=limit)


@pytest.mark.parametrize("kind", EVERY_LAYER, ids=lambda kind: str(kind[1]))
def test_every_layer_follows_its_formula(kind, device):
    layer = build(kind, 2, 3, 2, padding=1, dtype=torch.float64).to(device)
    image = torch.randn(1, 2, 5, 6, dtype=torch.float64, device=device)
    assert_matches_formula(kind, layer, image, 1e-8, padding=1)


@each_kind
@pytest.mark.parametrize(
    ("size", "geometry"),
    [
        (1, {}),
        ((2, 3), {"stride": (2, 1), "padding": (0, 2)}),
        (2, {"dilation": (3, 2), "stride": 3, "groups": 2}),
    ],
)
def test_geometry_in_float32(kind, size, geometry, device):
    layer = build(kind, 2, 18, size, **geometry).to(device)
    image = torch.randn(2, 2, 12, 13, device=device)
    convolution = torch.nn.Conv2d(2, 18, size, device=device, **geometry)
    assert layer(image[:1]).shape == convolution(image[:1]).shape
    assert_matches_formula(kind, layer, image, 3e-4, **geometry)


@pytest.mark.parametrize("layer_class", [HitOrMiss2d, GeneralizedConv2d])
@pytest.mark.parametrize(
    ("alpha", "spread", "offset"),
    [(0, 1, 0), (6, 1, 0), (50, 1, 0), (1e6, 1, 0), (1, 1e4, 0), (1, 1, 200)],
)
def test_extreme_sharpness_and_range(layer_class, alpha, spread, offset, device):
    masks = {"non_intersecting": True} if layer_class is HitOrMiss2d else {}
    kind = layer_class, {"alpha": alpha, **masks}
    layer = build(kind, 2, 3, 2).to(device)
    image = spread * torch.randn(1, 2, 6, 6, device=device) + offset
    assert_matches_formula(kind, layer, image, 2e-3 if offset else 3e-4)  # Rounding of f + w.


def test_soft_layer_is_accurate_at_mini_vgg_size():
    image = torch.randn(4, 32, 14, 14).relu() * 2
    assert_matches_formula(SOFT, build(SOFT, 32, 8, 3, padding=1), image, 3e-4, padding=1)


@pytest.mark.parametrize("alpha", [None, 1.0])
def test_empty_sets_give_zero_and_ties_go_to_hit(alpha, device):
    kind = HitOrMiss2d, {"alpha": alpha, "non_intersecting": True, "dont_care": True}
    layer = build(kind, 1, 3, 2, bias=False).to(device)
    with torch.no_grad():
        layer.hit[0], layer.miss[0] = 0, -1  # Nothing is left.
        layer.miss[1] = layer.hit[1]  # No miss is left.
    image = torch.randn(1, 1, 4, 4, device=device)
    assert_matches_formula(kind, layer, image, 3e-4)
    assert not layer(image)[:, 0].any()
    assert not layer.hit.grad[0].any() and not layer.miss.grad[:2].any()
    assert layer.hit.grad[1].any()


@each_kind
def test_nan_is_not_hidden(kind, device):
    layer, image = build(kind, 1, 2, 2).to(device), torch.randn(1, 1, 3, 3, device=device)
    image[..., 0, 0] = math.nan
    assert layer(image)[0, 1].isnan().tolist() == [[True, False], [False, False]]


@each_kind
def test_gradcheck(kind):
    layer = build(kind, 2, 2, 2, padding=1, dtype=torch.float64)
    names, weights = zip(*layer.named_parameters(), strict=True)

    def run(image, *values):
        return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), image)

    image = torch.randn(1, 2, 3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(run, (image, *weights))


@each_kind
def test_compiles_as_one_graph(kind):
    layer, image = build(kind, 2, 3, 3, padding=1), torch.randn(2, 2, 5, 5, requires_grad=True)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")

    def value_and_gradients(module):
        output = module(image)
        return output, torch.autograd.grad(output.square().sum(), [image, *layer.parameters()])

    torch.testing.assert_close(value_and_gradients(compiled), value_and_gradients(layer))


@each_kind
def test_autocast_and_half_precision_compute_in_float32(kind):
    layer, image = build(kind, 2, 3, 3), (5 * torch.randn(2, 2, 5, 5)).bfloat16().requires_grad_()
    expected = layer(image.float())
    with torch.autocast("cpu"):
        got = layer(image)
        (gradient,) = torch.autograd.grad(got.sum(), image)
    assert torch.equal(got, expected)
    assert torch.equal(gradient, torch.autograd.grad(expected.sum(), image)[0])
    halved = layer.half()(image.half())
    torch.testing.assert_close(halved, expected.half(), rtol=0.01, atol=0.05)


@each_kind
def test_threads_layouts_and_odd_batches(kind):
    layer, image = build(kind, 2, 3, 3), torch.randn(5, 2, 6, 6)
    expected = layer(image)
    torch.testing.assert_close(layer(image.to(memory_format=torch.channels_last)), expected)
    torch.testing.assert_close(layer(image[0]), expected[0])
    assert layer(image[:0]).shape == (0, 3, 4, 4)
    torch.set_num_threads(3)
    assert_matches_formula(kind, layer, image, 3e-4)


@each_kind
def test_state_dict_restores_a_layer(kind):
    first, second, image = build(kind, 2, 3, 3), build(kind, 2, 3, 3), torch.randn(1, 2, 4, 4)
    assert not torch.equal(first(image), second(image))
    second.load_state_dict(first.state_dict())
    assert torch.equal(first(image), second(image))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("mode", ["zeros", "replicate", "reflect", "circular"])
@pytest.mark.parametrize(("variant", "factor"), [("gc1", 1), ("gc2", 2), ("softmin", 1)])
def test_alpha_zero_is_convolution_with_the_same_padding(mode, variant, factor):
    options = {"padding": "same", "dilation": (1, 2), "padding_mode": mode, "bias": False}
    convolution = torch.nn.Conv2d(2, 3, (4, 3), **options)
    layer = GeneralizedConv2d(2, 3, (4, 3), alpha=0, variant=variant, **options)
    layer.load_state_dict(convolution.state_dict())
    image = torch.randn(2, 2, 6, 7)
    torch.testing.assert_close(layer(image), factor * convolution(image))


def test_layer_agrees_with_the_array_version():
    layer = HitOrMiss2d(1, 1, (2, 3), bias=False, non_intersecting=True)
    image = torch.rand(1, 6, 7)
    hit, miss = (element[0, 0].detach().numpy() for element in layer.elements().values())
    np.testing.assert_allclose(
        layer(image)[0].detach(), grey.hit_or_miss(image[0], hit, miss), 1e-6
    )


def test_soft_output_is_rescaled_to_the_hard_variance():
    scaled = HitOrMiss2d(4, 2, 3, bias=False, alpha=1)
    plain = build(SOFT, 4, 2, 3, bias=False)
    plain.load_state_dict(scaled.state_dict())
    image, gain = torch.randn(4, 5, 5), math.sqrt((0.60 / 36**0.24) / (1.44 / 36**0.74))
    torch.testing.assert_close(scaled(image), gain * plain(image))


@pytest.mark.parametrize("alpha", [None, 1.0])
def test_a_bare_relu_trains_by_default_but_not_without_bias(alpha):
    images, labels = torch.randn(64, 4, 4, 4), torch.arange(64) % 2
    images[:, :2] += 2 * labels[:, None, None, None]
    assert HitOrMiss2d(4, 8, 3, bias=False, alpha=alpha)(images).max() < 0
    layers = HitOrMiss2d(4, 8, 3, alpha=alpha), torch.nn.ReLU(), torch.nn.Flatten()
    network = torch.nn.Sequential(*layers, torch.nn.Linear(32, 2))
    optimiser = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(40):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(images), labels).backward()
        optimiser.step()
    assert (network(images).argmax(1) == labels).float().mean() > 0.95


def test_initialisations_have_the_stated_spread():
    n, hard, soft = 288, 0.60 / 288**0.24, 1.44 / 288**0.74

    def mean_square(layer):
        return pytest.approx(next(layer.parameters()).square().mean().item(), rel=0.05)

    dual = HitOrMiss2d(32, 64, 3)
    assert dual.hit.min() >= 0 and mean_square(dual) == (1 / hard - 1) / (1 - 2 / math.pi)
    assert mean_square(HitOrMiss2d(32, 64, 3, variant="single")) == 1 / hard - 1
    assert mean_square(GeneralizedConv2d(32, 64, 3)) == 1 / (n**2 * soft)
    assert mean_square(GeneralizedConv2d(32, 64, 3, variant="softmin")) == 2 / (n**2 * soft)
    for init, expected in zip(ALTERNATIVES, [1e-4 / 3, 1 / 3, 0.01, 1, 1, 1e-4], strict=True):
        assert mean_square(HitOrMiss2d(32, 64, 3, init=init)) == expected
    assert variance_ratio(4, n) == pytest.approx(math.sqrt(hard * 0.82 / n**0.32))
    assert variance_ratio(1.5, n) == pytest.approx(math.sqrt(soft * 0.82 / n**0.32))


@pytest.mark.parametrize("layer", ["hit-or-miss", "generalized", "convolution"])
def test_mini_vgg_reaches_every_weight(layer):
    network = MiniVGG((3, 8, 12), 10, layer)
    logits = network(torch.randn(4, 3, 8, 12))
    logits.square().sum().backward()
    assert logits.shape == (4, 10)
    assert all(weight.grad.any() for weight in network.parameters() if weight.dim() > 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: HitOrMiss2d(3, 4, 3, groups=2), "multiples of groups=2"),
        (lambda: HitOrMiss2d(1, 1, 0), "kernel_size=0"),
        (lambda: HitOrMiss2d(1, 1, 3, 2, "same"), "needs stride 1"),
        (lambda: HitOrMiss2d(1, 1, 3, alpha=-1), "alpha=-1"),
        (lambda: HitOrMiss2d(1, 1, 3, init="xavier"), "init='xavier' is unknown"),
        (lambda: HitOrMiss2d(1, 1, 3, variant="single", dont_care=True), "variant='dual'"),
        (lambda: GeneralizedConv2d(1, 1, 3, variant="softmin", alpha=(1, 2)), "one number"),
        (lambda: HitOrMiss2d(2, 1, 3)(torch.zeros(1, 3, 5, 5)), r"shape \(1, 3, 5, 5\)"),
        (lambda: HitOrMiss2d(1, 1, 3)(torch.zeros(1, 2, 5)), "smaller than the 3×3"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ShapeclfError, match=message):
        mistake()

"""What torch can do with a layer either gives the right number or raises."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from shapeclf.errors import ShapeclfError

torch = pytest.importorskip("torch")

from shapeclf.nn import GeneralizedConv2d, HitOrMiss2d, distributed  # noqa: E402
from shapeclf.nn import window_max as operators  # noqa: E402
from shapeclf.nn.backends import portable  # noqa: E402

LAYERS = {
    "hard": lambda: HitOrMiss2d(2, 3, 2),
    "single": lambda: HitOrMiss2d(2, 3, 2, variant="single"),
    "soft": lambda: HitOrMiss2d(2, 3, 2, alpha=1.0, non_intersecting=True),
    "gc1": lambda: GeneralizedConv2d(2, 3, 2, variant="gc1"),
}


@pytest.fixture(params=LAYERS)
def layer(request, torch_state):
    return LAYERS[request.param]()


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_functional_gradients_are_those_of_autograd(layer):
    layer, images = layer.double(), torch.randn(3, 2, 4, 4).double().requires_grad_()

    def loss(image):
        return layer(image).square().sum()

    [expected] = torch.autograd.grad(loss(images), images)
    torch.testing.assert_close(torch.func.grad(loss)(images), expected)
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(images), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_derivatives_that_do_not_exist_are_refused(layer):
    image = torch.randn(2, 4, 4, requires_grad=True)
    with pytest.raises(ShapeclfError, match="forward-mode"):
        torch.func.jvp(layer, (image,), (image,))
    with pytest.raises(ShapeclfError, match="forward-mode"), torch.autograd.forward_ad.dual_level():
        layer(torch.autograd.forward_ad.make_dual(image, image))
    [first] = torch.autograd.grad(layer(image).square().sum(), image, create_graph=True)
    with pytest.raises(ShapeclfError, match="first derivatives"):
        first.sum().backward()
    with pytest.raises(ShapeclfError, match="first derivatives"):
        torch.func.jacrev(torch.func.grad(lambda x: layer(x).square().sum()))(image)


def test_a_replica_answers_alike(layer):
    replica, image = layer._replicate_for_data_parallel(), torch.randn(2, 4, 4)
    for name, weight in layer.named_parameters():
        setattr(replica, name, weight.clone())
    torch.testing.assert_close(replica(image), layer(image))


def test_a_nan_weight_spoils_its_own_channel(layer):
    next(layer.parameters()).detach()[1, 1, 0, 1] = torch.nan
    spoilt = layer(torch.randn(2, 4, 4)).isnan().flatten(1)
    assert spoilt.float().mean(1).tolist() == [0, 1, 0]


@pytest.mark.parametrize("options", [(False,), (1.0, False)])
def test_operators_pass_opcheck(options):
    given = [torch.randn(2, 2, side, side, requires_grad=True) for side in (4, 2)]
    operator = operators._soft if len(options) > 1 else operators._hard
    torch.library.opcheck(operator, (*given, *options, [1, 1], [1, 1]))


@pytest.mark.parametrize(
    ("capability", "compiler", "expected"),
    [((6, 1), "gcc", "portable"), ((8, 0), None, "portable"), ((8, 0), "gcc", "cuda")],
)
def test_triton_needs_a_recent_card_and_a_compiler(monkeypatch, capability, compiler, expected):
    pytest.importorskip("triton")
    monkeypatch.setattr(operators, "_suits_triton", operators._suits_triton.__wrapped__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr("shutil.which", lambda name: compiler)
    assert operators.backend_for(torch.device("cuda:0")).__name__.endswith(expected)


def test_plain_torch_takes_over_from_a_triton_that_fails(monkeypatch):
    gpu, choose = torch.device("cuda:0"), operators.backend_for
    monkeypatch.setattr(operators, "_failed", set())
    monkeypatch.setattr(operators, "backend_for", lambda _: SimpleNamespace(hard=lambda *_: 1 / 0))
    problem = torch.tensor([[1.0, 5.0]]), torch.tensor([0]), torch.arange(2), torch.ones(1, 2)
    with pytest.warns(UserWarning, match="plain torch"):
        assert operators._run("hard", gpu, *problem, False)[0].item() == 6
    assert choose(gpu) is portable


def test_each_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", lambda *_, device: torch.ones(1))
    chosen = [str(distributed.choose_device(name)) for name in (None, "cuda", "cuda:1", "cpu")]
    assert chosen == ["cuda:2", "cuda:2", "cuda:1", "cpu"]


COMPILE = """
import runpy, sys, triton
from triton.backends.compiler import GPUTarget

kernels = runpy.run_path(sys.argv[1])
constants = dict(CELLS=9, E=kernels["ELEMENT_BLOCK"], P=kernels["PLACE_BLOCK"], PRODUCT=True)
types = dict.fromkeys(constants, "constexpr") | {"starts": "*i64", "offsets": "*i64"}
types |= dict.fromkeys(["pixels", "places", "elements"], "i32") | {"winners": "*i32"}
for name in ("_hard", "_hard_gradient", "_soft", "_soft_gradient"):
    signature = {one: types.get(one, "*fp32") for one in kernels[name].arg_names}
    for card in sys.argv[2:]:
        source = triton.compiler.ASTSource(kernels[name], signature, constants)
        print(len(triton.compile(source, GPUTarget("cuda", int(card), 32)).asm["cubin"]))
"""


def test_kernels_compile_for_real_cards():
    pytest.importorskip("triton")
    from shapeclf.nn.backends import cuda

    command = [sys.executable, "-c", COMPILE, cuda.__file__, "80", "90"]
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert len(sizes := run.stdout.split()) == 8 and min(map(int, sizes)) > 1000

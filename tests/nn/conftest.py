"""Run the layers on each backend. Without a GPU, Triton's interpreter runs the CUDA kernels."""

import os
from importlib import import_module
from importlib.util import find_spec

import pytest

# Triton reads this when it is first imported, which collecting the doctests does.
if find_spec("torch") and not import_module("torch").cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def torch_state():
    """Seed torch and keep it to one thread, since tests run side by side."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["cpu", "portable", "cuda"])
def device(request, monkeypatch, torch_state):
    """Choose a backend, and give the device to put tensors on."""
    if request.param == "cuda":
        pytest.importorskip("triton")
        if import_module("torch").cuda.is_available():
            return "cuda"
    backend = import_module(f"shapeclf.nn.backends.{request.param}")
    monkeypatch.setattr("shapeclf.nn.window_max.backend_for", lambda device: backend)
    monkeypatch.setattr("shapeclf.nn.backends.portable.BLOCK", 500)
    monkeypatch.setattr("shapeclf.nn.sliding.BIAS_PROBES", 1)  # The interpreter is slow.
    return "cpu"

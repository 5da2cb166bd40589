"""Hit-or-miss and generalised convolution layers for torch, and their training.

This is the only part of shapeclf that needs the ``torch`` extra.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs PyTorch; install it with: pip install 'shapeclf[torch]'", name="torch"
    ) from error

from shapeclf.nn.generalized import GeneralizedConv2d
from shapeclf.nn.hit_or_miss import HitOrMiss2d
from shapeclf.nn.vgg import MiniVGG

__all__ = ["GeneralizedConv2d", "HitOrMiss2d", "MiniVGG"]

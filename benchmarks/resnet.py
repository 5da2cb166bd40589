"""What fine-tuning ResNet-18 costs. Its weights are random, which changes no time."""

import time

import cv2
import numpy as np
import torch
from torch import nn

SIDE, BATCH, STEPS = 96, 32, 375
TIMED_STEPS = 25


def convolution(before, after, side, stride):
    return nn.Sequential(
        nn.Conv2d(before, after, side, stride, side // 2, bias=False), nn.BatchNorm2d(after)
    )


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.first, self.second = (
            convolution(before, after, 3, stride),
            convolution(after, after, 3, 1),
        )
        self.skip = convolution(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.second(self.first(x).relu()) + self.skip(x)).relu()


def network(classes=20):
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes)
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


def training_seconds():
    """CPU time of all the steps on one core, from that of a few; reading images is left out."""
    torch.set_num_threads(1)
    model, images = network(), torch.randn(BATCH, 3, SIDE, SIDE)
    optimiser, times = torch.optim.AdamW(model.parameters()), []
    for _ in range(1 + TIMED_STEPS):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images), torch.arange(BATCH) % 20).backward()
        optimiser.step()
        times.append(time.process_time())
    return (times[-1] - times[0]) * STEPS / TIMED_STEPS


def predictor():
    """A function that classifies items from their files, in batches."""
    model = network().eval()

    @torch.inference_mode()
    def predict(items):
        pixels = np.stack([cv2.resize(cv2.imread(item.source), (SIDE, SIDE)) for item in items])
        batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(BATCH)
        return [model(batch / 255).argmax(dim=1) for batch in batches]

    return predict

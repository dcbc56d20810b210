"""Trains the x2 super-resolution network and writes it as ONNX. Needs torch, onnx, pillow and scikit-image."""

import argparse
from pathlib import Path

import numpy as np
import torch
from pictures import TRAINING, photograph, scaled, small_and_true, to_planes
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 16
PATCH = 32
BATCH = 12

Pair = tuple[Tensor, Tensor]


class Network(nn.Module):
    """A linear enlargement, plus the detail that a small gated network predicts."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Conv2d(1, 4, 3, padding=1)
        self.interleave = nn.PixelShuffle(2)
        self.edges = nn.Conv2d(1, WIDTH, 5, padding=2)
        self.shapes = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.nearby = nn.MaxPool2d(3, stride=1, padding=1)
        self.gate = nn.Conv2d(WIDTH, WIDTH, 1)
        self.mix = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.refine = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.enlarge = nn.ConvTranspose2d(WIDTH, 1, 6, stride=2, padding=2)
        with torch.no_grad():  # Start as nearest-neighbour enlargement, with features that ignore brightness.
            self.linear.weight.zero_()[:, :, 1, 1] = 1
            self.edges.weight.sub_(self.edges.weight.mean((2, 3), keepdim=True)).mul_(4)
            self.enlarge.weight.zero_()
            for name, parameter in self.named_parameters():
                if name.endswith("bias"):
                    parameter.zero_()

    def forward(self, small: Tensor) -> Tensor:
        features = self.shapes(self.edges(small).relu()).relu()
        gated = features * self.gate(self.nearby(features)).sigmoid()
        detail = self.enlarge(self.refine(self.mix(gated).relu()).relu())
        return self.interleave(self.linear(small)) + detail


def drawing(rng: np.random.Generator, side: int = 1024) -> Image.Image:
    """Overlapping shapes and digits, which give the clean edges that so few photographs lack."""
    picture = Image.new("RGB", (side, side), "grey")
    draw = ImageDraw.Draw(picture)
    for _ in range(120):
        x, y, size = *rng.uniform(0, side, 2), rng.uniform(20, 160)
        colours = [tuple(colour) for colour in rng.integers(0, 256, (4, 3)).tolist()]
        corners = [tuple(corner) for corner in rng.normal((x, y), size, (5, 2)).tolist()]
        draw.ellipse((x, y, x + size, y + rng.uniform(20, 160)), colours[0])
        draw.polygon(corners[:3], colours[1])
        draw.line(corners[3:], colours[2], int(rng.integers(2, 9)))
        draw.text(corners[0], str(rng.integers(1000)), colours[3], font_size=int(rng.integers(30, 70)))
    return scaled(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2.5))), 1 / 3)


def training_pairs(rng: np.random.Generator) -> list[Pair]:
    pictures = [scaled(photograph(name), factor) for name in TRAINING for factor in (1, 1, 0.75, 0.55)]
    pictures += [drawing(rng) for _ in range(12)]
    halves = map(small_and_true, pictures)
    return [(torch.from_numpy(to_planes(small)), torch.from_numpy(to_planes(true))) for small, true in halves]


def patch(pairs: list[Pair], rng: np.random.Generator) -> Pair:
    """One colour of a random place, turned at random and sometimes as a negative."""
    small, true = pairs[rng.integers(len(pairs))]
    colour, turns, negative = rng.integers((3, 4, 2)).tolist()
    y, x = rng.integers(np.subtract(small.shape[2:], PATCH)).tolist()

    def cut(planes: Tensor, scale: int) -> Tensor:
        piece = planes[colour, :, y * scale : (y + PATCH) * scale, x * scale : (x + PATCH) * scale]
        return (1 - piece if negative else piece).rot90(turns, (1, 2))

    return cut(small, 1), cut(true, 2)


def train(steps: int) -> Network:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pairs = training_pairs(rng)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        small, true = map(torch.stack, zip(*(patch(pairs, rng) for _ in range(BATCH)), strict=True))
        loss = functional.smooth_l1_loss(network(small), true, beta=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            print(f"step {step}: loss {loss.item():.5f}", flush=True)
    return network


def export(network: Network, path: Path) -> None:
    torch.onnx.export(
        network.to(memory_format=torch.contiguous_format).eval(),
        (torch.zeros(1, 1, PATCH, PATCH),),
        path,
        input_names=["small"],
        output_names=["large"],
        dynamic_axes={"small": {0: "n", 2: "height", 3: "width"}, "large": {0: "n", 2: "rows", 3: "columns"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("model.onnx"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    export(train(arguments.steps), arguments.output)

"""PyTorch's side of the work in calls.py."""

import torch

from benchmarks import torch_eanet, torch_rife
from benchmarks.footage import Footage, warp_inputs
from benchmarks.timing import Work, warm


def new_frame(footage: Footage) -> Work:
    runner, frames = torch_rife.Runner(torch_rife.trained(), footage.height, footage.width), footage.pair()
    return Work(warm(lambda: runner(*frames)), note=lambda: f"PyTorch {torch.__version__}")


def warp(footage: Footage, gradients: tuple[int, ...]) -> Work:
    """`grid_sample` alone: turning the flow into its grid is not timed."""
    image, flow, cotangent = map(torch.from_numpy, warp_inputs(footage))
    image, cotangent = (x.permute(0, 3, 1, 2).contiguous() for x in (image, cotangent))
    grid, half_sides = torch_rife.sampling_grid(footage.height, footage.width)
    inputs = [image, grid.permute(0, 2, 3, 1) + flow / half_sides]
    inputs = [x.contiguous().requires_grad_(index in gradients) for index, x in enumerate(inputs)]

    def run() -> None:
        warped = torch.nn.functional.grid_sample(*inputs, padding_mode="border", align_corners=True)
        if gradients:
            torch.autograd.grad(warped, [inputs[index] for index in gradients], cotangent)

    return Work(warm(run))


def train_step(batch_size: int, crop: int) -> Work:
    """From random weights: Charbonnier loss, a clipped gradient and AdamW."""
    network = torch_rife.definition("4.0").train()
    runner, optimizer = torch_rife.Runner(network, crop, crop), torch.optim.AdamW(network.parameters(), 1e-5)
    frames = torch.randint(0, 255, (3, batch_size, 3, crop, crop), dtype=torch.uint8)

    def run() -> None:
        first, target, last = frames / 255
        optimizer.zero_grad()
        ((runner.forward(first, last, 0.5) - target) ** 2 + 1e-6).sqrt().mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

    return Work(warm(run))


def eanet_step(batch_size: int, crop: int) -> Work:
    """At the paper's size, with both discriminators."""
    model = torch_eanet.EANet(input_gains=True, time_weighted_attention=True, soft_edges=True)
    networks = model, torch_eanet.discriminators()
    trainer = torch_eanet.Trainer(*(network.to(memory_format=torch.channels_last) for network in networks))
    frames = torch.randint(0, 255, (batch_size, 3, crop, crop, 3), dtype=torch.uint8)
    times = torch.full((batch_size,), 0.5)
    return Work(warm(lambda: trainer.step(frames, times)))

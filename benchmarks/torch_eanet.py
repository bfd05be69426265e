"""EA-Net, its discriminators and its losses in PyTorch: the reference for results and for speed.

It is written from the paper, whose equations the numbers name, and from the choices in docs/eanet.md. It
shares no code with jaxvfi. Pictures are channels-first, in [0, 1]; flow is (x, y) in pixels.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def warp(image: Tensor, flow: Tensor) -> Tensor:
    """Bilinear sampling (4), repeating the border."""
    height, width = image.shape[2:]
    x = torch.arange(width, device=flow.device) + flow[:, 0]
    y = torch.arange(height, device=flow.device)[:, None] + flow[:, 1]
    grid = torch.stack([x * (2 / (width - 1)) - 1, y * (2 / (height - 1)) - 1], dim=-1)
    return F.grid_sample(image, grid, padding_mode="border", align_corners=True)


class Canny(nn.Module):
    """Edge strength that is over 0.5 on Canny's edges, with thresholds in OpenCV's units."""

    def __init__(self, low: float = 50.0, high: float = 100.0) -> None:
        super().__init__()
        self.low, self.high = low, high
        bell = torch.exp(-0.5 * torch.arange(-2, 3) ** 2)
        sobel = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
        self.luma = nn.Buffer(255 * torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1), persistent=False)
        self.blur = nn.Buffer(torch.outer(bell, bell)[None, None] / bell.sum() ** 2, persistent=False)
        self.sobel = nn.Buffer(torch.stack([sobel, sobel.T])[:, None], persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            grey = (image * self.luma).sum(1, keepdim=True)
            blurred = F.conv2d(F.pad(grey, (2,) * 4, "replicate"), self.blur)
            dx, dy = F.conv2d(F.pad(blurred, (1,) * 4, "replicate"), self.sobel).split(1, 1)
        magnitude = torch.sqrt(dx**2 + dy**2 + 1e-4)
        lead = magnitude - _larger_neighbour(magnitude, dx, dy)
        linked = _hysteresis((lead > 0) & (magnitude > self.low), magnitude > self.high)
        return torch.sigmoid(torch.minimum(lead, magnitude - torch.where(linked, self.low, self.high)) / 4)


def _larger_neighbour(magnitude: Tensor, dx: Tensor, dy: Tensor) -> Tensor:
    """Of the two along the gradient. As in OpenCV, the upper or left pixel wins a tie."""
    height, width = magnitude.shape[2:]
    padded = F.pad(magnitude, (1,) * 4)

    def along(y: int, x: int) -> Tensor:
        before, after = (padded.narrow(2, 1 + s * y, height).narrow(3, 1 + s * x, width) for s in (-1, 1))
        return torch.maximum(before + 0.01, after - 0.01)

    slope = math.tan(math.pi / 8)
    diagonal = torch.where(dx * dy > 0, along(1, 1), along(1, -1))
    steep = torch.where(dx.abs() < slope * dy.abs(), along(1, 0), diagonal)
    return torch.where(dy.abs() <= slope * dx.abs(), along(0, 1), steep)


# Its loop's length depends on the picture. As an operator, it leaves `torch.compile` one whole graph.
@torch.library.custom_op("eanet::hysteresis", mutates_args=())
def _hysteresis(weak: Tensor, strong: Tensor) -> Tensor:
    """The pixels that touch a chain of up to 256 weak edges with a strong one in it."""
    linked = strong
    for _ in range(16):
        before = linked
        for _ in range(16):
            padded = F.pad(linked & weak, (1,) * 4)
            rows = padded[..., :-2, :] | padded[..., 1:-1, :] | padded[..., 2:, :]
            linked = rows[..., :-2] | rows[..., 1:-1] | rows[..., 2:]
        if torch.equal(linked, before):
            break
    return linked.contiguous()


_hysteresis.register_fake(lambda weak, strong: strong.new_empty(strong.shape))


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], kernels: Sequence[int]) -> None:
        super().__init__()
        self.levels = len(widths)
        for level, width in enumerate(widths):
            side = kernels[level] if level < len(kernels) else 3
            self._add(f"down{level}a", widths[level - 1] if level else inputs, width, side)
            self._add(f"down{level}b", width, width, side)
            if level + 1 < self.levels:
                self._add(f"up{level}a", widths[level + 1], width, 3)
                self._add(f"up{level}b", 2 * width, width, 3)
        self.head = nn.Conv2d(widths[0], outputs, 3, padding=1)

    def _add(self, name: str, inputs: int, outputs: int, side: int) -> None:
        self.add_module(name, nn.Conv2d(inputs, outputs, side, padding="same"))

    def _layer(self, name: str, x: Tensor) -> Tensor:
        return F.leaky_relu(getattr(self, name)(x), 0.1, inplace=True)

    def forward(self, *inputs: Tensor) -> Tensor:
        x, skips = torch.cat(inputs, 1), []
        for level in range(self.levels):
            x = self._layer(f"down{level}b", self._layer(f"down{level}a", x))
            if level + 1 < self.levels:
                skips.append(x)
                x = F.max_pool2d(x, 2)
        for level in reversed(range(self.levels - 1)):
            x = self._layer(f"up{level}a", F.interpolate(x, scale_factor=2, mode="bilinear"))
            x = self._layer(f"up{level}b", torch.cat([x, skips.pop()], 1))
        return self.head(x).float()


class Output(NamedTuple):
    frame: Tensor
    flow_01: Tensor
    flow_10: Tensor
    flow_t0: Tensor
    flow_t1: Tensor
    attention_0: Tensor


class EANet(nn.Module):
    """The arguments are the fields of jaxvfi's model. The defaults are the paper's."""

    def __init__(
        self,
        edges: str = "augment",
        attention: bool = True,
        refinement: bool = True,
        widths: Sequence[int] = (32, 64, 128, 256, 512, 512),
        kernels: Sequence[int] = (7, 5),
        canny_low: float = 50.0,
        canny_high: float = 100.0,
        input_gains: bool = False,
        time_weighted_attention: bool = False,
        soft_edges: bool = False,
    ) -> None:
        super().__init__()
        self.edges, self.attention, self.refinement = edges, attention, refinement
        self.input_gains, self.time_weighted_attention = input_gains, time_weighted_attention
        self.soft_edges = soft_edges
        self.canny = Canny(canny_low, canny_high)
        outputs = 5 if attention and not refinement else 4
        self.flow_net = UNet(12 if edges == "concat" else 6, outputs, widths, kernels)
        if edges == "two_stream":
            self.edge_flow_net = UNet(2, outputs, widths, kernels)
        if refinement:
            self.refine_net = UNet(20, 5 if attention else 4, widths, kernels)

    def forward(self, i0: Tensor, i1: Tensor, t: Tensor) -> Output:
        t = t.view(-1, 1, 1, 1)
        output = self._estimate(i0, i1)
        f01, f10 = output[:, :2], output[:, 2:4]
        ft0 = (1 - t) * (-t * f01) + t * (t * f10)  # (5)
        ft1 = (1 - t) * ((1 - t) * f01) + t * (-(1 - t) * f10)  # (6)
        if self.refinement:
            warped = self._pair(warp(i0, ft0), warp(i1, ft1))
            output = self.refine_net(*self._pair(i0, i1), *warped, f01, f10, ft0, ft1)
            ft0, ft1 = ft0 + output[:, :2], ft1 + output[:, 2:4]
        if not self.attention:
            a0 = torch.full_like(i0[:, :1], 0.5)
        elif self.time_weighted_attention:
            a0 = torch.sigmoid(output[:, 4:] - torch.logit(t))
        else:
            a0 = torch.sigmoid(output[:, 4:])
        return Output(a0 * warp(i0, ft0) + (1 - a0) * warp(i1, ft1), f01, f10, ft0, ft1, a0)  # (7), (8)

    def _estimate(self, i0: Tensor, i1: Tensor) -> Tensor:
        if self.edges == "none":
            return self.flow_net(*self._pair(i0, i1))
        strength = self.canny(torch.cat([i0, i1]))
        e0, e1 = (strength if self.soft_edges else (strength > 0.5).float()).chunk(2)
        if self.edges == "augment":
            return self.flow_net(*self._pair(0.5 * (i0 + i0 * e0), 0.5 * (i1 + i1 * e1)))  # (1)
        if self.edges == "concat":
            return self.flow_net(*self._pair(torch.cat([i0, i0 * e0], 1), torch.cat([i1, i1 * e1], 1)))  # (2)
        return 0.5 * (self.flow_net(*self._pair(i0, i1)) + self.edge_flow_net(*self._pair(e0, e1)))  # (3)

    def _pair(self, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        if not self.input_gains:
            return first, last
        total = first + last
        return 2 * (total - total.mean((2, 3), keepdim=True)), 8 * (last - first)


class Discriminator(nn.Module):
    def __init__(self, channels: int, features: int = 64) -> None:
        super().__init__()
        for layer in range(4):
            self.add_module(f"conv{layer}", nn.Conv2d(channels, features << layer, 4, 2, 1, bias=False))
            channels = features << layer
            self.add_module(f"norm{layer}", nn.BatchNorm2d(channels))
        self.score = nn.Linear(channels, 1)

    def forward(self, real: Tensor, made: Tensor) -> Tensor:
        """D(real) - D(made), as in (12)."""
        x = torch.cat([real, made])
        for layer in range(4):
            x = getattr(self, f"norm{layer}")(getattr(self, f"conv{layer}")(x))
            x = F.leaky_relu(x, 0.2, inplace=True)
        of_real, of_made = torch.sigmoid(self.score(x.mean((2, 3))).float()).chunk(2)
        return (of_real - of_made).mean()


def discriminators(features: int = 64, names: Sequence[str] = ("frame", "edge")) -> nn.ModuleDict:
    return nn.ModuleDict({name: Discriminator(3 if name == "frame" else 1, features) for name in names})


class Trainer:
    """Steps of Adam on (9). First move the networks to their device and, for speed, to `channels_last`."""

    def __init__(
        self,
        model: EANet,
        critics: nn.ModuleDict,
        *,
        adversarial_weight: float = 0.001,
        learning_rate: float = 1e-4,
        bfloat16: bool = False,
        compiled: bool = False,
    ) -> None:
        self.model, self.critics = model, critics
        self._weight, self._bfloat16 = adversarial_weight, bfloat16
        self._losses = torch.compile(self.losses, fullgraph=True) if compiled else self.losses
        # The discriminators climb what the model descends, so one backward pass serves both.
        players = [{"params": model.parameters()}, {"params": critics.parameters(), "maximize": True}]
        self.optimizer = torch.optim.Adam(players, learning_rate, fused=True)

    def losses(self, frames: Tensor, t: Tensor) -> dict[str, Tensor]:
        i0, truth, i1 = (frames.permute(0, 1, 4, 2, 3) / 255).unbind(1)
        with torch.autocast(frames.device.type, torch.bfloat16, self._bfloat16):
            made = self.model(i0, i1, t)
            to_0, to_1 = warp(i1, made.flow_01), warp(i0, made.flow_10)
            terms = {
                "l1": F.l1_loss(made.frame, truth),  # (10)
                "warping": F.l1_loss(to_0, i0) + F.l1_loss(to_1, i1),  # (11)
            }
            loss = terms["l1"] + terms["warping"]
            for name, critic in self.critics.items():
                pictures = truth, made.frame
                gap = critic(*map(self.model.canny, pictures)) if name == "edge" else critic(*pictures)
                terms[f"{name}_adversarial"], loss = gap, loss + self._weight * gap
        return {"loss": loss, **terms}

    def step(self, frames: Tensor, t: Tensor) -> dict[str, Tensor]:
        """On uint8 (b, 3, h, w, 3), the first, true and last frames, and the true ones' times."""
        self.optimizer.zero_grad()
        terms = self._losses(frames, t)
        terms["loss"].backward()
        if gradients := [parameter.grad for parameter in self.critics.parameters()]:
            torch._foreach_div_(gradients, self._weight)
        self.optimizer.step()
        return {name: term.detach() for name, term in terms.items()}


def from_flax(params: Mapping[str, Any], prefix: str = "") -> dict[str, Tensor]:
    """A tree of Flax's parameters, or of their gradients, in the names and layouts of the networks here."""
    tensors = {}
    for name, value in params.items():
        if isinstance(value, Mapping):
            tensors |= from_flax(value, f"{prefix}{name}.")
        else:
            array = np.asarray(value)
            array = array.transpose(3, 2, 0, 1) if array.ndim == 4 else array.T
            tensors[prefix + ("bias" if name == "bias" else "weight")] = torch.tensor(array.copy())
    return tensors


def load_flax(network: nn.Module, params: Mapping[str, Any]) -> None:
    """Every parameter must be there, and no other."""
    statistics = {name: x for name, x in network.named_buffers() if name in network.state_dict()}
    network.load_state_dict(statistics | from_flax(params))

"""Turning losses into new weights: accumulation, clipping, AdamW and delayed copies. Nothing here waits for a GPU."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from icdp.training.settings import Objective
from icdp.training.update import Batch, Figures, Negatives, Networks, Noise, Stage, total_loss

VALUE_SCALE_RATE = 0.02  # c follows the mean |Q| of about the last 50 updates of the warm-up
ALIGNMENT = 64  # fast kernels want each weight to start at an aligned address
ADAMW: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
"""The defaults of PyTorch's class, which takes seconds longer to load than its function."""


class Trainee:
    """One network with its delayed copy and optimiser. Its weights are views of one vector, so a step is one kernel."""

    def __init__(self, network: nn.Module, weight_decay: float, fused: bool) -> None:
        self.online, self.delayed = network, copy.deepcopy(network).requires_grad_(False)
        self.weights, self.delayed_weights = _gather(self.online), _gather(self.delayed)
        self.gradient = torch.zeros_like(self.weights)
        self.parameters, self.gradients = list(network.parameters()), _views(self.gradient, network)
        self.moments = {
            "step": self.weights.new_zeros((), device=None if fused else "cpu"),
            "exp_avg": torch.zeros_like(self.weights),
            "exp_avg_sq": torch.zeros_like(self.weights),
        }
        step, mean, square = ([tensor] for tensor in self.moments.values())
        self._adamw = partial(
            adamw, [self.weights], [self.gradient], mean, square, [], step, weight_decay=weight_decay, **ADAMW
        )
        self._fused = fused

    def step(self, rate: float, ema: float, failed: Tensor) -> None:
        """Where `failed` is true, the weights and the optimiser stay as they are."""
        if self._fused:
            self._adamw(lr=rate, fused=True, found_inf=failed.float())
        elif not failed:
            self._adamw(lr=rate)
        self.delayed_weights.lerp_(self.weights, ema)


def _views(vector: Tensor, network: nn.Module) -> list[Tensor]:
    pieces = vector.split(_padded_sizes(network))
    return [piece[: p.numel()].view_as(p) for piece, p in zip(pieces, network.parameters(), strict=True)]


def _padded_sizes(network: nn.Module) -> list[int]:
    return [-(-parameter.numel() // ALIGNMENT) * ALIGNMENT for parameter in network.parameters()]


def _gather(network: nn.Module) -> Tensor:
    vector = next(network.parameters()).new_zeros(sum(_padded_sizes(network)))
    for parameter, view in zip(network.parameters(), _views(vector, network), strict=True):
        parameter.data = view.copy_(parameter.detach())
    return vector


class Learner:
    """Runs the update on any three networks with the methods that `Networks` lists."""

    def __init__(
        self,
        networks: Networks,
        objective: Objective,
        negatives: Negatives,
        *,
        chunk_discount: float,
        gradient_clip: float = 1.0,
        weight_decay: float = 0.0,
        bf16: bool = False,
        fused: bool = True,
        compiler: Callable[[Callable], Callable] = lambda function: function,
        add_across_workers: Callable[[Tensor], object] = lambda tensor: None,
    ) -> None:
        self.trainees = {name: Trainee(net, weight_decay, fused) for name, net in networks._asdict().items()}
        self.online, self.delayed = networks, Networks(*(trainee.delayed for trainee in self.trainees.values()))
        self.value_scale = self.trainees["actor"].weights.new_ones(())
        self._clip, self._bf16, self._add_across_workers = gradient_clip, bf16, add_across_workers
        constants = {"objective": objective, "chunk_discount": chunk_discount, "negatives": negatives}
        self._loss = partial(compiler(total_loss), self.online, self.delayed, value_scale=self.value_scale, **constants)

    def backward(self, parts: Iterable[tuple[Batch, Noise]], stage: Stage, share: float = 1.0) -> Figures:
        """Find the gradient of a whole batch, of which each of this worker's parts is a `share`."""
        trainees, total = self._learning(stage), None
        parameters = [parameter for trainee in trainees for parameter in trainee.parameters]
        sums = [gradient for trainee in trainees for gradient in trainee.gradients]
        torch._foreach_zero_([trainee.gradient for trainee in trainees])
        for batch, noise in parts:
            if self.value_scale.is_cuda:
                torch.compiler.cudagraph_mark_step_begin()
            # Older PyTorch would cache the weights that the sampler casts without gradients, and lose theirs.
            with torch.autocast(self.value_scale.device.type, torch.bfloat16, self._bf16, cache_enabled=False):
                loss, figures = self._loss(batch, noise, stage=stage)
            torch._foreach_add_(sums, torch.autograd.grad(loss, parameters, materialize_grads=True), alpha=share)
            values = share * torch.stack(list(figures.values()))
            total = values if total is None else total + values
        assert total is not None
        for tensor in (total, *(trainee.gradient for trainee in trainees)):
            self._add_across_workers(tensor)
        return dict(zip(figures, total, strict=True))

    def step(self, figures: Figures, stage: Stage, rates: Mapping[str, float], ema: float) -> Figures:
        """Apply the gradient, unless it or any figure is not finite. `rates` are by network."""
        trainees = self._learning(stage)
        norms = torch.stack([trainee.gradient.norm() for trainee in trainees])
        failed = ~(norms.sum() + torch.stack(list(figures.values())).sum()).isfinite()
        for name, trainee, factor in zip(self.trainees, trainees, (self._clip / norms).clamp(max=1), strict=False):
            trainee.gradient.mul_(factor)
            trainee.step(rates[name], ema, failed)
        return figures | {"skipped": failed.float()}

    def follow_value_scale(self, figures: Figures) -> None:
        moved = self.value_scale.lerp(figures["value/size"].clamp(min=1), VALUE_SCALE_RATE)
        self.value_scale.copy_(torch.where(moved.isfinite(), moved, self.value_scale))

    def state(self) -> dict[str, Tensor]:
        """Every tensor that training changes, by name. They are the tensors themselves, so they can be loaded into."""
        tensors = {"value_scale": self.value_scale}
        for name, trainee in self.trainees.items():
            tensors |= trainee.online.state_dict(prefix=f"online.{name}.")
            tensors |= trainee.delayed.state_dict(prefix=f"delayed.{name}.")
            tensors |= {f"optimiser.{name}.{key}": tensor for key, tensor in trainee.moments.items()}
        return tensors

    def _learning(self, stage: Stage) -> list[Trainee]:
        return list(self.trainees.values()) if stage.critic else [self.trainees["actor"]]

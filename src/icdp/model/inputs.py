"""Scaling a scene's arrays for the networks. It is part of the model, and is exported with it."""

from typing import NamedTuple

import torch
from torch import Tensor

from icdp.features.arrays import Lanes, Objects
from icdp.scene.traffic import KINDS, UNKNOWN

DISTANCE_M, SPEED_M_S, SIZE_M = 10.0, 5.0, 2.5
OBJECT_CHANNELS, OBJECT_FACTS = 7, 8 + len(KINDS)
LANE_CHANNELS, LANE_FACTS = 6, 8 + UNKNOWN


class Polylines(NamedTuple):
    """Tracks or lanes. Padding is zero here, whatever it held before."""

    points: Tensor  # [B, N, T, channels]
    facts: Tensor  # [B, N, facts] position, type and whatever else holds for the whole polyline
    valid: Tensor  # [B, N]


def scale_ego(ego: Tensor) -> Tensor:
    return torch.cat([ego[:, :1] / SPEED_M_S, ego[:, 1:] / SIZE_M], dim=-1)


def scale_objects(objects: Objects, present: int = -1) -> Polylines:
    """`present` is the step that gives an object's position and says whether it is there."""
    seen, valid = objects.valid[..., None], objects.valid[..., present]
    states = torch.where(seen, _scaled(objects.states, SPEED_M_S), 0.0)
    facts = torch.cat([states[:, :, present], objects.size / SIZE_M, _one_hot(objects.kind, len(KINDS))], dim=-1)
    return Polylines(torch.cat([states, seen.float()], dim=-1), torch.where(valid[..., None], facts, 0.0), valid)


def scale_lanes(lanes: Lanes) -> Polylines:
    points = torch.where(lanes.valid[..., None, None], _scaled(lanes.points, SIZE_M), 0.0)
    rules = torch.stack([lanes.speed_limit / (2 * SPEED_M_S), (lanes.speed_limit > 0).float(), lanes.on_route.float()])
    middle = points[:, :, points.shape[2] // 2, :4]
    facts = torch.cat([middle, rules.permute(1, 2, 0), _one_hot(lanes.light, UNKNOWN + 1)], dim=-1)
    return Polylines(points, torch.where(lanes.valid[..., None], facts, 0.0), lanes.valid)


def _scaled(points: Tensor, last_unit: float) -> Tensor:
    """Six channels: a position, a direction, and two more. A tensor made from a list would make the host wait."""
    channel = torch.arange(6, device=points.device)
    return points * torch.where(channel < 2, 1 / DISTANCE_M, torch.where(channel < 4, 1.0, 1 / last_unit))


def _one_hot(codes: Tensor, count: int) -> Tensor:
    return (codes[..., None] == torch.arange(count, dtype=codes.dtype, device=codes.device)).float()

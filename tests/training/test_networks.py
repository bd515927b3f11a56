import numpy as np
import pytest
import torch

from icdp.features.arrays import blank_objects, blank_scenes, map_arrays
from icdp.model import diffusion
from icdp.model.actions import ActionSpace
from icdp.model.architecture import Architecture
from icdp.model.device import to_device
from icdp.planners.network import seeded_noise
from icdp.training.negatives import hurry
from icdp.training.settings import PRESETS, Objective
from icdp.training.trainer import build_networks
from icdp.training.update import Networks, Shifts, chunk_value, next_value, penalty, policy_gradient

CPU, TIME = torch.device("cpu"), torch.arange(1, 33) / 10


def filled(arrays, random):
    def fill(array):
        return random.random(array.shape) < 0.6 if array.dtype == bool else random.uniform(0, 3, array.shape)

    return to_device(map_arrays(lambda array: fill(array).astype(array.dtype), arrays), CPU)


def spoil_padding(part):
    present = part.valid if part.valid.ndim == 2 else part.valid.any(dim=2)
    part[0][~part.valid] = torch.nan
    for array in (field for field in part[1:] if field.dtype == torch.float32):
        array[~present] = torch.inf


@pytest.mark.parametrize("preset", PRESETS)
@torch.no_grad()
def test_a_batch_answers_as_its_scenes_do_alone_whatever_their_padding(preset):
    settings, random = PRESETS[preset], np.random.default_rng(0)
    actor, critic, support = build_networks(settings)
    scenes, futures = filled(blank_scenes(3, settings.capacity), random), filled(blank_objects(3, 6, 32), random)
    for part in (*scenes[1:], futures):
        part.valid[0] = False  # an empty scene
        part.valid[:, -1] = False
    noise, actions = torch.randn(3, *actor.noise_shape), torch.randn(3, 2, actor.space.size)

    def answers(rows):
        scene, future = (map_arrays(lambda array: array[rows], arrays) for arrays in (scenes, futures))
        context = critic.encode(scene)
        logits = support(context.pooled, actions[rows], future)
        return actor(scene, noise[rows]), critic.values(context, actions[rows]), *logits

    together = answers(slice(None))
    for part in (*scenes[1:], futures):
        spoil_padding(part)
    alone = [torch.cat(parts) for parts in zip(*(answers(slice(i, i + 1)) for i in range(3)), strict=True)]
    torch.testing.assert_close(alone, list(together), atol=1e-4, rtol=1e-4)

    def without_last_slot(part):
        return map_arrays(lambda array: array[:, :-1], part)

    scenes = scenes._replace(
        **{name: without_last_slot(getattr(scenes, name)) for name in ("agents", "statics", "lanes")}
    )
    futures = without_last_slot(futures)
    torch.testing.assert_close(answers(slice(None)), together, atol=1e-4, rtol=1e-4)


def test_the_joint_classifier_sees_the_others_from_each_pose_of_the_chunk():
    support, seen = build_networks(PRESETS["tiny"]).support, []
    support.relative.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].reshape(3, 32)))
    futures = to_device(blank_objects(1, 1, 32), CPU)
    futures.valid[:], futures.states[..., :2] = True, torch.tensor([-3.0, 40.0])
    northwards = torch.stack([0 * TIME, 10 * TIME, torch.pi / 2 * TIME / 3.2], dim=-1)
    support(torch.zeros(1, 64), support.space.encode(northwards)[None, None], futures)
    assert seen[0][:2, -1].tolist() == pytest.approx([0.8, 0.3], abs=1e-4)  # 8 m ahead and 3 m to the left


@pytest.mark.parametrize("diffused", ["polynomial", "poses"])
def test_smooth_chunks_survive_the_action_space(diffused):
    space, rates = ActionSpace(Architecture(diffused=diffused)), torch.rand(200, 1, 3) * torch.tensor([20, 2, 0.5])
    chunks = rates * TIME[:, None] + rates.flip(0) * TIME[:, None] ** 2 / 10
    space.fit(chunks)
    actions = space.encode(chunks)
    torch.testing.assert_close(space.decode(actions), chunks, atol=1e-4, rtol=0)
    assert actions.mean(dim=0).abs().max() < 0.01 and 0.5 < actions.std(dim=0).max() < 2.01


def test_the_sampler_keeps_the_forward_process_marginals():
    """Told the true x₀, each reverse step must land on N(α x₀, σ²)."""
    torch.manual_seed(0)
    clean, time, visited = torch.full((1, 50_000, 1), 2.0), torch.tensor([0.5]), []

    def oracle(noisy, time):
        visited.append((time.item(), noisy.mean().item(), noisy.std().item()))
        return clean

    diffusion.decode(
        oracle, diffusion.add_noise(clean, time, torch.randn_like(clean)), time, torch.randn(1, 4, 50_000, 1)
    )
    for step, (t, mean, spread) in enumerate(visited):
        alpha = np.exp(-4.975 * t**2 - 0.05 * t)
        assert (t, mean, spread) == pytest.approx((0.5 - 0.1 * step, 2 * alpha, np.sqrt(1 - alpha**2)), abs=0.015)
    assert len(visited) == 5


def test_hurrying_adds_acceleration_along_the_path_and_never_reverses():
    along = torch.stack([0.6 * TIME, 0.8 * TIME, torch.full_like(TIME, np.arctan2(0.8, 0.6))], dim=-1)
    chunks = along * torch.tensor([2.0, 2.0, 1.0])
    same, faster, braking = hurry(chunks.expand(3, -1, -1), torch.tensor([0.0, 1.0, -2.0]))
    torch.testing.assert_close(same, chunks)
    torch.testing.assert_close(faster[:, 1] / 0.8, 2 * TIME + TIME**2 / 2)
    torch.testing.assert_close(braking[:, 0] / 0.6, 1 - (1 - TIME.clamp(max=1)) ** 2)
    torch.testing.assert_close(hurry(torch.zeros(32, 3), torch.tensor(1.0))[:, 0], TIME**2 / 2)


def test_the_bellman_target_is_pessimistic_and_stops_at_a_failure():
    class Fixed:
        encode = staticmethod(lambda scene: scene)
        denoise = staticmethod(lambda scene, noisy, time: noisy)
        values = staticmethod(lambda scene, plans: scene[:, None].expand(-1, plans.shape[1], -1))

    heads = torch.tensor([[8.0, 12.0], [torch.nan, 1.0]])
    onward = next_value(Networks(Fixed, Fixed, None), heads, torch.zeros(2, 5, 4, 1), pessimism=1.0)
    target = chunk_value(torch.tensor([3.0, -5.0]), torch.tensor([True, False]), onward, 0.5)
    assert target.tolist() == [3 + 0.5 * (10 - 2), -5]


def test_only_a_loss_of_support_is_charged_and_the_push_is_a_covariance():
    shifts = Shifts(torch.tensor([[-1.0, 2.0]]), torch.tensor([[0.5, -3.0]]))
    value = torch.tensor([[1.0, 2.0]]) - penalty(shifts, Objective())
    assert value[0].tolist() == pytest.approx([1 - 0.5, 2 - 0.3 * 2])
    candidates = torch.tensor([[[1.0], [3.0]]])
    assert policy_gradient(candidates, value, Objective(gain=2)).item() == pytest.approx(2 * 0.9)
    assert policy_gradient(candidates, value, Objective(gain=1000)).item() == pytest.approx(2 * 10)


def test_driving_noise_is_unit_normal_and_ignores_the_batch():
    seeds = np.array([(0, 1_620_000_000_000_000 + i) for i in range(500)])
    noise = seeded_noise(seeds, 7, 5, 18)
    assert abs(noise.mean()) < 0.02 and abs(noise.std() - 1) < 0.02 and len(np.unique(noise)) > 0.99 * noise.size
    assert np.array_equal(seeded_noise(seeds[40:41].copy(), 7, 5, 18)[0], noise[40])
    assert abs(np.corrcoef(noise.ravel(), seeded_noise(seeds, 8, 5, 18).ravel())[0, 1]) < 0.02

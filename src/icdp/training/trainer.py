"""The product's networks and data joined to a learner, and the schedule that takes them through their stages."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from icdp.errors import IcdpError
from icdp.model.actor import Actor
from icdp.model.checkpoint import describe
from icdp.model.critic import Critic
from icdp.model.device import keep_freed_memory
from icdp.model.support import Support
from icdp.model.weights import read_tensors
from icdp.training.corpus import Corpus
from icdp.training.feed import Feed
from icdp.training.learner import Learner
from icdp.training.negatives import hurried_samples
from icdp.training.settings import Execution, Settings
from icdp.training.stream import Stream
from icdp.training.team import Team
from icdp.training.transitions import Cutter
from icdp.training.update import Figures, Networks, Stage

NORMALISATION_SAMPLES = 8192
LEAST_SCALING_UPDATES = 500  # c follows |Q| for this long even if the warm-up is shorter
FIGURES_EVERY = 25  # updates; in the warm-up, candidates are scored only for these, to draw their curves


def build_networks(settings: Settings) -> Networks:
    sizes = settings.architecture, settings.capacity
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.schedule.seed)
        return Networks(Actor(*sizes), Critic(*sizes), Support(settings.architecture))


class Trainer:
    def __init__(
        self, settings: Settings, corpus: Corpus, store: Path, device: torch.device, team: Team, *, plain: bool = False
    ) -> None:
        """`plain` is float32 PyTorch with no tuning, which tests and benchmarks compare against."""
        if not plain:
            keep_freed_memory()
        self.settings, self.cutter = settings, Cutter(corpus, settings)
        self.update = 0  # how many are done
        self.critic_updates = 0  # of those and of any run that this one began from
        networks = Networks(*(network.to(device) for network in build_networks(settings)))
        schedule, execution = settings.schedule, Execution("float32", "off") if plain else settings.execution
        self.learner = Learner(
            networks,
            settings.objective,
            partial(hurried_samples, networks.actor.space, settings.objective.hurry_m_s2),
            chunk_discount=settings.reward.discount**settings.architecture.horizon,
            gradient_clip=schedule.gradient_clip,
            weight_decay=schedule.weight_decay,
            bf16=uses_bf16(execution, device),
            fused=not plain and device.type in ("cpu", "cuda"),
            compiler=choose_compiler(execution, device, whole=settings.objective.valued_by != "replay"),
            add_across_workers=team.add,
        )
        stream = Stream(corpus, store, schedule.buffer_gb, schedule.seed)
        self.feed = Feed(self.cutter, stream, networks.actor.space, team, ahead=device.type != "cpu" and not plain)

    def normalise(self) -> None:
        """Take the actions' mean and scale from the training transitions."""
        moments = self.cutter.corpus.sample(NORMALISATION_SAMPLES, self.settings.schedule.seed)
        parts = (self.cutter.cut(moments[i : i + 512], for_critic=False) for i in range(0, len(moments), 512))
        chunks = torch.cat([torch.from_numpy(part.chunk) for part in parts]).to(self.learner.value_scale.device)
        for network in (*self.learner.online, *self.learner.delayed):
            network.space.fit(chunks)

    def load(self, checkpoint: Path, *, resuming: bool) -> None:
        """Take all weights and optimiser state from a checkpoint; when `resuming`, its place in the schedule too."""
        own, saved, facts = self.learner.state(), read_tensors(checkpoint, ""), describe(checkpoint)
        for name in sorted(own.keys() | saved.keys()):
            if name not in own or name not in saved or own[name].shape != saved[name].shape:
                raise IcdpError(f"{checkpoint} does not fit these networks: they differ in {name}")
            own[name].copy_(saved[name])
        self.update, self.critic_updates = facts["update"] if resuming else 0, facts["critic_updates"]

    def stage(self) -> Stage:
        stage = self.feed.stage(self.update)
        if stage.critic and self.critic_updates < self.settings.schedule.warmup_updates:
            return Stage(critic=True, candidates=self.critic_updates % FIGURES_EVERY == 0)
        return stage

    def backward(self) -> Figures:
        return self.learner.backward(self.feed.parts(self.update), self.stage(), 1 / self.feed.split(self.update).parts)

    def step(self) -> Figures:
        schedule, stage = self.settings.schedule, self.stage()
        if stage.critic and self.critic_updates == 0:
            for critic in (self.learner.online.critic, self.learner.delayed.critic):
                critic.encoder.load_state_dict(self.learner.delayed.actor.encoder.state_dict())
        actor_rate, ema = schedule.actor_learning_rate, schedule.ema
        if self.update < schedule.bc_updates:
            actor_rate = schedule.bc_learning_rate * (1 - 0.9 * self.update / schedule.bc_updates)
            ema = max(ema, 5 / (5 + self.update))  # so that the delayed actor soon forgets its random start
        rates = {"actor": actor_rate, "critic": schedule.critic_learning_rate, "support": schedule.critic_learning_rate}
        figures = self.learner.step(self.backward(), stage, rates, ema)
        if stage.critic and self.critic_updates < max(schedule.warmup_updates, LEAST_SCALING_UPDATES):
            self.learner.follow_value_scale(figures)
        self.update, self.critic_updates = self.update + 1, self.critic_updates + stage.critic
        return figures


def uses_bf16(execution: Execution, device: torch.device) -> bool:
    if execution.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return execution.precision == "bf16"


def choose_compiler(execution: Execution, device: torch.device, whole: bool) -> Callable[[Callable], Callable]:
    """Each stage becomes graphs of fixed shape: one, if `whole`. A missing compiler is reported now, not later."""
    if execution.compile == "off" or (execution.compile == "auto" and device.type != "cuda"):
        return lambda function: function
    variable, names = ("CC", ("gcc", "clang")) if device.type == "cuda" else ("CXX", ("g++", "clang++"))
    wanted = [os.environ[variable]] if variable in os.environ else names
    if not any(map(shutil.which, wanted)):
        raise IcdpError(
            f"compiling the update needs {' or '.join(wanted)}, which was not found. "
            f"Install it or name a compiler in {variable}, or train more slowly with --set compile=off"
        )
    torch.compiler.reset()  # or the graphs of earlier runs in this process would count against a limit of eight
    mode = "reduce-overhead" if device.type == "cuda" else None  # which replays CUDA graphs
    return partial(torch.compile, fullgraph=whole, dynamic=False, mode=mode)

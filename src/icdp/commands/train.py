"""`icdp train`."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icdp.errors import IcdpError
from icdp.files import claim_folder, read_toml, ungrouped, write_json
from icdp.model.checkpoint import checkpoints_of, find_checkpoint
from icdp.progress import progress, say, silenced, warn
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import read_vehicle
from icdp.store.reader import Store, StorePath

if TYPE_CHECKING:
    from icdp.training.recipe import Request


def train(
    store: StorePath,
    out: Path | str,
    *,
    method: str | None = None,
    preset: str | None = None,
    init: Path | str | None = None,
    bc_updates: int | None = None,
    updates: int | None = None,
    vehicle: Path | str | Vehicle | None = None,
    seed: int | None = None,
    config: Path | str | None = None,
    set: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> Path:
    """Train a planner on a store's `train` drives, or resume the run in `out`, and return that folder.

    Settings come from the preset, then the method, the `config` file, `set`, and the other arguments.
    """
    folder = Path(out).expanduser()
    named = {"bc_updates": bc_updates, "updates": updates, "seed": seed}
    changes = {**(_read_config(Path(config).expanduser()) if config else {}), **(set or {})}
    changes |= {key: value for key, value in named.items() if value is not None}
    from_file = changes.pop("method", None), changes.pop("preset", None)
    method, preset = method or from_file[0], preset or from_file[1]
    parent = find_checkpoint(Path(init).expanduser()) if init else None
    profile = read_vehicle(vehicle) if vehicle else None
    with progress("loading PyTorch"):
        from icdp.training.recipe import Request

    request = Request(method=method, preset=preset, init=parent, changes=changes, vehicle=profile)
    carry_out(request, store, folder, device)
    return folder


def _read_config(path: Path) -> dict[str, Any]:
    pairs = ungrouped(read_toml(path))
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise IcdpError(f"{path} gives {twice[0]} twice; keep one")
    return dict(pairs)


def carry_out(
    request: "Request", store: StorePath, folder: Path, device: str | None, stage: Path | None = None
) -> None:
    """`stage` is a run that has done this one's first updates already, as a sweep arranges."""
    from icdp.model.device import choose_device
    from icdp.sweeps.handover import take_over
    from icdp.training import recipe as recipes
    from icdp.training.corpus import Corpus
    from icdp.training.loop import Loop
    from icdp.training.run import MANIFEST
    from icdp.training.settings import Settings
    from icdp.training.team import join_team
    from icdp.training.trainer import Trainer

    logs, place = Store(store), choose_device(device)
    with join_team(place) as team, silenced(not team.leads), ExitStack() as held:
        resuming = (folder / MANIFEST).exists()
        usual_preset = "tiny" if place.type == "cpu" else "small"
        recipe = recipes.resumed_recipe(folder, request) if resuming else recipes.new_recipe(request, usual_preset)
        settings = Settings().changed(recipe["settings"])
        schedule, horizon = settings.schedule, settings.architecture.horizon
        entries, ego = recipes.training_logs(logs, recipe), recipe["vehicle"] and Vehicle(**recipe["vehicle"])
        corpus = Corpus(logs, entries, horizon, settings.selection, schedule.seed, ego)
        recipe = recipes.with_data(recipe, logs, corpus)
        say(
            f"{recipe['method']}, preset {recipe['preset']}, on {team.size} × {place.type}: "
            f"{len(corpus):,} transitions in {len(corpus.entries):,} train logs"
        )
        if (wanted := settings.selection.transitions) > len(corpus):
            warn(f"transitions is {wanted:,}, but there are only {len(corpus):,} to choose from, so all are used")
        with progress("preparing the networks"):
            trainer = Trainer(settings, corpus, logs.folder, place, team)
            with team.leader_first():
                if team.leads:
                    held.enter_context(claim_folder(folder, MANIFEST))
                saved = checkpoints_of(folder)
            if start := saved[-1] if saved else request.init:
                trainer.load(start, resuming=bool(saved))
            elif recipe["init"]:
                raise IcdpError(f"{folder} stopped before its first checkpoint; give the same --init again")
            else:
                trainer.normalise()

        end = schedule.bc_updates + schedule.updates
        if trainer.update > end:
            raise IcdpError(
                f"{folder} has done {trainer.update - schedule.bc_updates:,} updates; --updates can only grow"
            )
        if team.leads:
            write_json(folder / MANIFEST, recipe)
        if saved:
            say(f"resuming from update {trainer.update:,} of {end:,}")
        facts = {key: recipe[key] for key in recipes.CHECKPOINT_FACTS} | {"seed": schedule.seed}
        if stage and not saved:
            take_over(trainer, stage, folder, facts)
        Loop(trainer, team, folder, facts, recipe["finished_at"]).run()
        if settings.objective.needs_critic and schedule.updates and trainer.critic_updates < schedule.warmup_updates:
            warn(
                f"the run ended within its warm-up of {schedule.warmup_updates:,} updates, so the actor has only cloned"
            )

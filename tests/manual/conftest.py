from importlib import import_module

import pytest

SMALL = {"sampler_steps": 2, "scene_layers": 0, "actor_layers": 1, "bc_batch_size": 16, "batch_size": 16}
SCENARIOS = {"traffic": 12, "interplan": 8}


@pytest.fixture
def briefly(tmp_path, monkeypatch):
    """Commands run as they are written, but with the least training and driving that exercises them."""

    def override(command, changes):
        module = import_module(f"icdp.commands.{command}")
        whole = getattr(module, command)
        monkeypatch.setattr(module, command, lambda *paths, **given: whole(*paths, **given | changes(given)))

    def short_schedule(given):
        schedule = {"bc_updates": 0 if given.get("init") else 2, "updates": 2, "warmup_updates": 1}
        return {"set": schedule | given["set"] | SMALL} | {key: 2 for key in schedule if given.get(key)}

    monkeypatch.chdir(tmp_path)
    override("train", short_schedule)
    override("eval", lambda given: {"limit": 1, "workers": 1})
    override("ingest", lambda given: {"workers": 1})
    override("generate", lambda given: {"scenarios": SCENARIOS.get(given.get("family", "traffic"), 1), "workers": 1})

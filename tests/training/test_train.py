"""`icdp train` as users run it."""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training.conftest import traffic
from training.roads import ingest_site

import icdp
from icdp import digests
from icdp.cli.hints import scoring_command
from icdp.model.actor import Actor
from icdp.model.checkpoint import checkpoints_of, describe, find_checkpoint
from icdp.training.corpus import Corpus
from icdp.training.recipe import recipe_digest
from icdp.training.run import read_curves, read_run

QUICK = {"bc_batch_size": 16, "batch_size": 16, "warmup_updates": 3, "checkpoint_every": 2, "bc_updates": 4}
OPTIONS = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")] + ["--device", "cpu"]
OPTIONS += ["--method", "icdp"]


def train(store, out, updates=6, **arguments):
    arguments = arguments if "config" in arguments else {"method": "icdp"} | arguments
    return icdp.train(store, out, updates=updates, set=QUICK | arguments.pop("set", {}), device="cpu", **arguments)


def tensors(run):
    return load_file(find_checkpoint(run))


@pytest.fixture(scope="module")
def whole(road_store, tmp_path_factory):
    return train(road_store, tmp_path_factory.mktemp("whole") / "run")


@pytest.mark.parametrize("stopped_at", [2, 4, 6, 8])
def test_a_resumed_run_matches_one_that_never_stopped(stopped_at, whole, road_store, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    for checkpoint in checkpoints_of(run):
        if int(checkpoint.stem) > stopped_at:
            checkpoint.rename(checkpoint.with_name(f".{checkpoint.name}.0.partial"))
    icdp.train(road_store, run, device="cpu")
    torch.testing.assert_close(tensors(run), tensors(whole), atol=0, rtol=0)
    assert read_curves(run) == read_curves(whole) and not list(run.rglob("*.partial"))


def test_a_run_can_be_made_longer_but_not_otherwise_changed(whole, road_store, tmp_path):
    run = train(road_store, tmp_path / "run", updates=2)
    for change, named in [({"seed": 1}, "seed = 0, not 1"), ({"method": "bc"}, "method = icdp, not bc")]:
        with pytest.raises(icdp.IcdpError, match=named):
            train(road_store, run, **change)
    torch.testing.assert_close(tensors(train(road_store, run)), tensors(whole), atol=0, rtol=0)
    with pytest.raises(icdp.IcdpError, match="can only grow"):
        train(road_store, run, updates=3)


@pytest.mark.parametrize("file", ["reward.py", "reward_inputs.py"])
def test_a_run_resumes_with_an_edited_reward_only_if_it_saved_nothing(file, whole, road_store, tmp_path, monkeypatch):
    edited = shutil.copytree(digests.SOURCE_ROOT / "icdp/training", tmp_path / "icdp/training") / file
    run, code = shutil.copytree(whole, tmp_path / "run"), edited.read_text("utf-8")
    monkeypatch.setattr(digests, "SOURCE_ROOT", tmp_path)
    edited.write_text(f"{code}# a remark\n", "utf-8")
    icdp.train(road_store, run)
    edited.write_text(f"{code}CENTRE_TOLERANCE_M = 0.2\n", "utf-8")
    with pytest.raises(icdp.IcdpError, match="never mixes two rewards"):
        icdp.train(road_store, run)
    shutil.rmtree(run / "checkpoints")
    assert read_run(icdp.train(road_store, run))["reward_code"] != read_run(whole)["reward_code"]


def test_the_suggested_evaluation_drives_an_inherited_vehicle(road_store, tmp_path):
    first = train(road_store, tmp_path / "first", updates=0, vehicle="truck")
    second = icdp.train(road_store, tmp_path / "second", init=first, updates=1, device="cpu")
    assert scoring_command(second, second, "store").endswith("store --out RESULT --vehicle truck")


def test_extending_a_run_keeps_the_checkpoint_that_it_ended_with(whole, road_store, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    for updates in (7, 9, 12):
        train(road_store, run, updates=updates, set={"keep_checkpoints": 1})
    assert [int(path.stem) for path in checkpoints_of(run)] == [10, 11, 13, 16]


def test_runs_are_one_recipe_only_if_their_parents_are(road_store, tmp_path):
    def recipe(cloning, seed):
        parent = train(road_store, tmp_path / f"{cloning}-{seed}", updates=0, bc_updates=cloning, seed=seed)
        child = icdp.train(road_store, f"{parent}-child", init=parent, updates=1, seed=seed, device="cpu")
        return recipe_digest(describe(find_checkpoint(child)))

    assert recipe(1, seed=0) == recipe(1, seed=1) != recipe(2, seed=1)


def test_a_training_log_under_another_name_in_another_store_is_still_overlap(whole, tmp_path):
    store = ingest_site(
        tmp_path, [traffic(20 + n) for n in range(6)] + [traffic(0), traffic(30)], ["test"] * 6 + ["val"] * 2
    )
    result = icdp.eval(whole, store, tmp_path / "result", mode="nonreactive", device="cpu")
    assert {(outcome.log, outcome.overlap) for outcome in result.outcomes} == {("road_006", True), ("road_007", False)}


def test_the_curves_reach_tensorboard(whole):
    names = set(EventAccumulator(str(whole)).Reload().Tags()["scalars"])
    assert {"value/q", "shift/delta_e", "shift/delta_i", "loss/ego_classifier", "loss/joint_classifier"} <= names


def test_only_train_drives_are_read(whole):
    assert read_run(whole)["drives"] == [f"road_{number:03}" for number in range(6)]
    assert describe(find_checkpoint(whole))["drives"] == read_run(whole)["drives"]


def test_the_methods_share_their_start_and_then_differ(whole, road_store, tmp_path):
    runs = [whole, *(train(road_store, tmp_path / name, method=name) for name in ("offline-rl", "bc"))]

    def hashes(update):
        return [describe(run / f"checkpoints/{update:09}.safetensors")["weights_hash"] for run in runs]

    assert len(set(hashes(4))) == 1 and len(set(hashes(10))) == 3


def test_init_keeps_the_networks_and_their_warm_up(whole, road_store, tmp_path):
    run = icdp.train(road_store, tmp_path / "run", init=whole, updates=1, set={"batch_size": 16, "warmup_updates": 3})
    facts = describe(find_checkpoint(run))
    assert (facts["update"], facts["critic_updates"]) == (1, 7)
    torch.testing.assert_close(*(tensors(r)["online.actor.query.weight"] for r in (run, whole)), atol=1e-3, rtol=0)
    with pytest.raises(icdp.IcdpError, match="width is 128 here and 64"):
        icdp.train(road_store, tmp_path / "wider", init=whole, set={"width": 128})


def test_init_keeps_the_reward_and_a_vehicle_that_was_given(road_store, tmp_path):
    first = train(road_store, tmp_path / "first", updates=0, vehicle="truck", set={"failure_return": -9})
    recipe = read_run(train(road_store, tmp_path / "second", updates=1, init=first))
    assert (recipe["vehicle"]["wheelbase"], recipe["settings"]["failure_return"]) == (3.8, -9)


def test_classifiers_that_have_not_learned_are_reported(road_store, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ICDP_QUIET", "0")
    train(road_store, tmp_path / "run")
    assert "close to offline RL" in capsys.readouterr().err


def test_q_is_scaled_even_with_no_warm_up(road_store, tmp_path):
    assert tensors(train(road_store, tmp_path / "run", updates=20, set={"warmup_updates": 0}))["value_scale"] > 2


def test_a_checkpoint_alone_drives_and_the_batch_does_not_matter(road_store, tmp_path):
    run = train(road_store, tmp_path / "run", set={"diffused": "poses", "horizon": 20, "history": 3, "width": 32})
    checkpoint = shutil.copy(find_checkpoint(run), tmp_path / "planner.safetensors")
    shutil.rmtree(run)
    icdp.eval(checkpoint, road_store, out=tmp_path / "result", mode="nonreactive")
    assert (tmp_path / "result/scores.csv").read_text().count(",ok,") == 4


def test_scoring_in_a_process_for_each_core_gives_the_same_scores(road_store, tmp_path, monkeypatch):
    score = partial(icdp.eval, train(road_store, tmp_path / "run"), road_store, batch_size=1, device="cpu")
    alone = score(tmp_path / "alone")
    monkeypatch.setattr("icdp.evaluation.run.SCENARIOS_FOR_A_PROCESS", 1)
    assert [o.score for o in score(tmp_path / "shared").outcomes] == pytest.approx([o.score for o in alone.outcomes])
    with pytest.raises(icdp.IcdpError, match="cannot use the device"):
        score(tmp_path / "new", device="abacus")
    assert not (tmp_path / "new").exists()


def test_training_and_scoring_leave_no_logs_or_networks_in_memory(road_store, tmp_path):
    """A sweep does both many times in one process, and cannot wait for the garbage collector."""

    def held():
        return sum(type(item) in (Corpus, Actor) for item in gc.get_objects())

    icdp.eval(train(road_store, tmp_path / "first"), road_store, tmp_path / "loaded", limit=1)
    gc.collect()
    before = held()
    gc.disable()
    try:
        icdp.eval(train(road_store, tmp_path / "run"), road_store, tmp_path / "result", limit=1)
        assert held() == before
    finally:
        gc.enable()


def test_training_on_the_cpu_does_not_load_the_compiler(road_store, tmp_path):
    call = f"icdp.train({str(road_store)!r}, {str(tmp_path / 'run')!r}, bc_updates=1, updates=1, device='cpu')"
    subprocess.run(
        [sys.executable, "-c", f"import icdp, sys; {call}; sys.exit('torch._dynamo' in sys.modules)"], check=True
    )


def as_torchrun_does(arguments, workers):
    """Its variables and its rendezvous, but on loopback: torchrun's own listens on every interface."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    rendezvous = torch.distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(rendezvous.port), "WORLD_SIZE": str(workers)}
    shared |= {
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    variables = [os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(workers)]
    processes = [subprocess.Popen([sys.executable, "-m", "icdp", *arguments], env=own) for own in variables]
    try:
        return [process.wait(600) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("valued_by", ["critic", "replay"])
def test_two_workers_match_one_and_one_resumes_their_run(valued_by, road_store, tmp_path):
    """With the critic, the classifiers and drift, so that every part of the update is shared out."""
    every = {"valued_by": valued_by, "drift_m": 2}
    options = [*OPTIONS, *(f"--set={key}={value}" for key, value in every.items())]
    assert as_torchrun_does(["train", road_store, "--out", tmp_path / "run", "--updates", "4", *options], 2) == [0, 0]
    run, whole = (train(road_store, tmp_path / name, set=every) for name in ("run", "whole"))
    for ours, theirs in zip(read_curves(run), read_curves(whole), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-5)
    # Adam takes a full step even where a gradient is only rounding error, so compare the weights as a whole.
    ours, theirs = (
        torch.cat([t.flatten() for n, t in sorted(tensors(r).items()) if "online" in n]) for r in (run, whole)
    )
    assert (ours - theirs).abs().mean() < 1e-6


def test_sigterm_saves_the_update_in_hand(road_store, tmp_path):
    run = tmp_path / "run"
    command = [sys.executable, "-m", "icdp", "train", road_store, "--out", run, "--updates", "100000", *OPTIONS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not checkpoints_of(run) and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        message = process.communicate()[1]
    assert process.returncode == 1
    assert f"stopped and saved at update {describe(find_checkpoint(run))['update']:,};" in message


def test_a_diverging_run_stops_with_only_finite_checkpoints(road_store, tmp_path):
    with pytest.raises(icdp.IcdpError, match="not finite"):
        train(road_store, tmp_path / "run", updates=50, set={"critic_learning_rate": 1e20})
    assert all(t.isfinite().all() for path in checkpoints_of(tmp_path / "run") for t in load_file(path).values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"set": {"batchsize": 8}}, "did you mean 'batch_size'"),
        ({"set": {"batch_size": "many"}}, "batch_size is 'many'; give a whole number"),
        ({"set": {"gain": "nan"}}, "gain is 'nan'"),
        ({"set": {"heads": 7}}, "give a multiple of heads"),
        ({"set": {"discount": 99}}, "from 0 to 1"),
        ({"set": {"types": "flying"}}, "unknown scenario type 'flying'"),
        ({"set": {"maps": "raod"}}, "did you mean 'road'"),
        ({"set": {"horizon": 200, "critic_tokens": 4}}, "hold no transition"),
        ({"preset": "huge"}, "choose from paper, small, tiny"),
        ({"method": "offline_rl"}, "did you mean 'offline-rl'"),
        ({"method": "bc", "set": {"gain": 30}}, "gain is 30, but the method bc only clones"),
        ({"device": "cuda:99"}, "--device cpu"),
        ({"init": "nowhere"}, "not a trained run"),
    ],
)
def test_bad_requests_are_named_and_leave_nothing(arguments, message, road_store, tmp_path):
    with pytest.raises(icdp.IcdpError, match=message):
        icdp.train(road_store, tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()


def test_a_missing_compiler_is_reported_at_the_start(road_store, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(icdp.IcdpError, match=r"no-such-compiler.*compile=off"):
        train(road_store, tmp_path / "run", set={"compile": "on"})


def test_settings_come_from_a_file_as_people_write_it(road_store, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_bytes(
        b'\xef\xbb\xbfmethod = "bc"\r\npreset = "paper"\r\n[reward]\r\nFailure-Return = -9\r\nseed = 5\r\n'
    )
    recipe = read_run(train(road_store, tmp_path / "run", updates=0, config=config, seed=6, preset="tiny"))
    assert (recipe["method"], recipe["settings"]["failure_return"], recipe["settings"]["seed"]) == ("bc", -9, 6)


def test_inspect_counts_the_store_and_follows_a_run(whole, road_store):
    printed = subprocess.run([sys.executable, "-m", "icdp", "inspect", road_store, "--json"], capture_output=True)
    store = json.loads(printed.stdout)
    assert store["roles"]["train"] == pytest.approx(
        {"drives": 6, "logs": 6, "hours": 6 * 16.9 / 3600, "scenarios": 24, "transitions": 24 * (170 - 32)}
    )
    assert store["human"]["failed"] == 0 and 0.4 < store["human"]["terms"]["progress"] < 0.6
    run = icdp.inspect(whole, store=road_store)
    assert (run["update"], run["total_updates"], run["audit"]["candidates"]) == (10, 10, 4 * 4 * 138)
    with pytest.raises(icdp.IcdpError, match="neither a store nor a run"):
        icdp.inspect(whole.parent)

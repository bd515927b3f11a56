"""However ingest is run or stopped, the store comes out the same, byte for byte."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import icdp
from icdp.sources.conversion import convert_log
from icdp.store.reader import Store
from icdp.store.writer import writing

KILLER = """
import functools, json, os, signal, sys
import icdp
from icdp.sources import nuplan
from icdp.store import writer

nuplan.read_map = functools.cache(nuplan.read_map)
# Small files and eager commits, so that every path of the writer is under way at some moment.
writer.FILE_BYTES, writer.COMMIT_INTERVAL_S = 700_000, 0
source, options = sys.argv[1], json.loads(sys.argv[2])

def ingest(store, fatal_step):
    steps = 0
    def trace(frame, event, argument):
        nonlocal steps
        if not frame.f_code.co_filename.endswith(("store/writer.py", "icdp/files.py")):
            return None
        steps += 1
        if steps == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    sys.settrace(trace)
    icdp.ingest(source, store, workers=1, **options)
    sys.settrace(None)
    return steps

steps = ingest(sys.argv[3], None)
for store, share in zip(sys.argv[4::2], sys.argv[5::2]):
    if not os.fork():
        ingest(store, 1 + int(float(share) * 0.95 * steps))
        os._exit(0)
    assert os.wait()[1] == signal.SIGKILL
"""


@pytest.fixture(scope="module")
def unbroken(fleet_original, tmp_path_factory, contents):
    folder = tmp_path_factory.mktemp("unbroken")
    icdp.ingest(fleet_original, folder, workers=1)
    return contents(folder)


@pytest.fixture
def kill(monkeypatch, quick_maps):
    """Ingest into the first store, and into each other one until SIGKILL, at a random line of the writer."""
    monkeypatch.setattr("icdp.store.writer.FILE_BYTES", 700_000)

    def run(source, options, whole, stores):
        shares = (np.arange(len(stores)) + np.random.default_rng(0).random(len(stores))) / len(stores)
        victims = [str(item) for pair in zip(stores, shares, strict=True) for item in pair]
        subprocess.run([sys.executable, "-c", KILLER, source, options, whole, *victims], check=True)

    return run


def digests(folder):
    store = Store(folder)
    return {name: hash(bytes(store.record(entry))) for name, entry in (store.maps | store.logs).items()}


def test_killed_at_twenty_moments_and_run_again(fleet_original, tmp_path, kill, contents):
    stores, kept = [tmp_path / str(number) for number in range(20)], set()
    kill(fleet_original, "{}", tmp_path / "whole", stores)
    for store in stores:
        if (store / "store.json").exists():
            assert digests(store).items() <= digests(tmp_path / "whole").items()
        kept.add(len(icdp.ingest(fleet_original, store, workers=1).unchanged))
        assert contents(store) == contents(tmp_path / "whole")
    assert kept == {0, 1, 2, 3, 4}


def test_killed_while_replacing_a_map_it_is_all_old_or_all_new(fleet, fleet_map, store, tmp_path, kill, edit):
    icdp.ingest(fleet, store, workers=1)
    old, stores = digests(store), [shutil.copytree(store, tmp_path / str(number)) for number in range(6)]
    edit(fleet_map, "DELETE FROM lanes_polygons WHERE fid = (SELECT min(fid) FROM lanes_polygons)")
    kill(fleet, '{"replace": true}', store, stores)
    for killed in stores:
        assert digests(killed) in (old, digests(store))
        icdp.ingest(fleet, killed, workers=1, replace=True)
        assert digests(killed) == digests(store) != old
        assert len({sum(path.stat().st_size for path in folder.glob("data-*")) for folder in (killed, store)}) == 1


@pytest.mark.parametrize("share", [0, 0.5, 0.9, 0.999])
def test_out_of_space_and_run_again(fleet_original, store, unbroken, contents, share):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(unbroken["data-0000.bin"])), usual[1]))
    try:
        with pytest.raises(icdp.IcdpError, match=r"cannot write .*: File too large"):
            icdp.ingest(fleet_original, store, workers=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (len(icdp.ingest(fleet_original, store, workers=1).unchanged) > 0) == (share > 0.5)
    assert contents(store) == unbroken


def test_half_a_line_of_the_index_does_not_count(fleet_original, store, unbroken, contents, messages):
    icdp.ingest(fleet_original, store, workers=1)
    os.truncate(store / "index.jsonl", len(unbroken["index.jsonl"]) - 100)
    assert len(Store(store).logs) == 3
    assert "is running or was stopped; it has 3 logs so far" in messages()
    for begin in (partial(icdp.train, store), partial(icdp.eval, "log", store)):
        with pytest.raises(icdp.IcdpError, match="has not finished"):
            begin(store.parent / "out")
    icdp.ingest(fleet_original, store, workers=1)
    assert contents(store) == unbroken


def test_a_second_ingest_is_turned_away(fleet_original, store, unbroken, contents):
    with writing(store), pytest.raises(icdp.IcdpError, match="another icdp command is writing"):
        icdp.ingest(fleet_original, store, workers=1)
    icdp.ingest(fleet_original, store, workers=1)
    assert contents(store) == unbroken


def test_workers_started_by_a_script_with_no_main_guard(fleet_original, store, tmp_path, unbroken, contents):
    script = tmp_path / "script.py"
    script.write_text("import sys, icdp\nprint(len(icdp.ingest(sys.argv[1], sys.argv[2], workers=2).added))")
    result = subprocess.run([sys.executable, script, fleet_original, store], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("4\n", "")
    assert contents(store) == unbroken


def test_the_command_fails_if_any_log_does(fleet, store):
    (fleet / "drive-1.db").write_text("not a database")
    command = [sys.executable, "-m", "icdp", "ingest", fleet, "--out", store, "--workers", "1"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"ICDP_QUIET": "0"})
    assert (result.returncode, result.stdout) == (1, "")
    assert "drive-1.db is damaged" in result.stderr and len(Store(store).logs) == 3


def test_a_dask_cluster_that_loses_a_worker(fleet_original, store, unbroken, contents, tmp_path):
    distributed = pytest.importorskip("distributed")

    class Killer(distributed.SchedulerPlugin):
        victim = None

        def transition(self, key, start, finish, *arguments, **details):
            if self.victim is None and finish == "processing" and "convert_log" in str(key):
                self.victim = pids[cluster.scheduler.tasks[key].processing_on.address]
                os.kill(self.victim, signal.SIGKILL)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        pids = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}
        cluster.scheduler.add_plugin(killer := Killer())
        icdp.ingest(fleet_original, store, scheduler=cluster.scheduler_address)
    assert killer.victim and contents(store) == unbroken


@pytest.mark.parametrize("remove", [(), "drive-0"])
def test_another_ingest_does_not_hide_a_stopped_one(remove, fleet, store, quick_maps, monkeypatch, capsys):
    def stop_at_the_third(task):
        if task.name == "drive-2":
            raise KeyboardInterrupt
        return convert_log(task)

    icdp.ingest(fleet / "drive-0.db", store)
    monkeypatch.setenv("ICDP_QUIET", "")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("icdp.sources.intake.convert_log", stop_at_the_third)
        icdp.ingest(fleet, store, workers=1, remove=remove)
    assert "keeps its 2 logs, and the same command does the rest" in capsys.readouterr().err

    icdp.ingest(fleet / "drive-3.db", store)
    Store(store).require_finished()
    assert capsys.readouterr().err.count("stopped with 1 logs to go, such as drive-2") == 2
    assert icdp.ingest([], store, remove="drive-2").removed == ["drive-2"]
    assert not Store(store).skipped and len(Store(store).logs) == 3

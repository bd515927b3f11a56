"""What an experiment file means, and which files are refused."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

import icdp
from icdp.digests import SOURCE_ROOT, code_digest
from icdp.store.reader import Store
from icdp.sweeps.experiment import read_experiment
from icdp.sweeps.fingerprints import SCORING, TRAINING
from icdp.sweeps.stages import AFTER_CLONING
from icdp.training.settings import Settings

SHIPPED = Path(__file__).parents[2] / "experiments"
SPLITS = ("val14_split", "test14-hard", "test14-random", "interplan10", "benchmark_scenarios")
TINY, ICDP = 'preset = "tiny"\n', '[[planners]]\nmethod = "icdp"\n'


def jobs_of(text, store, folder):
    (folder / "a.toml").write_text(text)
    return icdp.sweep(folder / "a.toml", folder / "out", store=store, list=True).jobs


@pytest.fixture(scope="module")
def shipped(store, tmp_path_factory):
    """With stand-ins for the split files, which are not ours to ship."""
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "splits").mkdir()
    (log,) = Store(store).entries("val")
    for number, name in enumerate(SPLITS):
        (folder / "splits" / f"{name}.txt").write_text(log.name + "\n" * number)
    for path in SHIPPED.glob("*.toml"):
        (folder / path.name).write_text(path.read_text("utf-8").replace(".yaml", ".txt"), "utf-8")
    return {path.stem: path for path in folder.glob("*.toml")}


def test_the_paper_s_experiments_list_their_jobs_and_share_the_icdp_run(shipped, store, tmp_path):
    expected = {"table1": (1, 1, 1, 30), "table2": (1, 1, 3, 90), "table5": (1, 1, 1, 20), "figure2": (1, 4, 9, 180)}
    runs = []
    for name, counts in expected.items():
        jobs = icdp.sweep(shipped[name], tmp_path, store=store, list=True).jobs
        assert tuple(Counter(job["kind"] for job in jobs).values()) == counts
        updates = {int(job["title"].split("update ")[1].split(",")[0]) for job in jobs if job["kind"] == "score"}
        assert updates == set(range(282_000, 300_001, 2000))
        runs.append({job["folder"][-12:] for job in jobs if job["kind"] == "run"})
        for entrant in read_experiment(shipped[name]).entrants:
            _, preset, settings = entrant.sources[0]
            assert (preset, settings["types"], settings["transitions"]) == ("paper", ["tagged"], 744_832)
    assert len(set.intersection(*runs)) == 1


@pytest.mark.parametrize(
    ("vary", "clonings", "warm_ups"),
    [
        ("gain = [0, 3, 10]", 1, 1),
        ("valued_by = ['critic', 'replay']", 1, 1),
        ("drift_m = [0, 2]", 1, 2),
        ("updates = [3000, 4000]", 1, 1),
        ("support_agents = [2, 4]", 1, 2),
        ("candidates = [2, 4]", 1, 2),
        ("hard_off_road_m = [0.4, 0.5]", 2, 2),
        ("bc_updates = [0, 10]", 1, 2),
    ],
)
def test_stages_are_shared_as_far_as_a_setting_allows(vary, clonings, warm_ups, store, tmp_path):
    kinds = Counter(job["kind"] for job in jobs_of(f"{TINY}{ICDP}vary = {{ {vary} }}", store, tmp_path))
    assert (kinds["cloning"], kinds["warm-up"]) == (clonings, warm_ups)


def test_only_real_settings_are_listed_as_not_reaching_a_stage():
    assert Settings().flat().keys() >= AFTER_CLONING


def test_a_common_gain_leaves_bc_as_cloning(tmp_path):
    (tmp_path / "a.toml").write_text(f'{TINY}settings = {{ gain = 7 }}\n{ICDP}[[planners]]\nmethod = "bc"')
    assert [own.sources[0].settings["gain"] for own in read_experiment(tmp_path / "a.toml").entrants] == [7, 0]


def test_another_vehicle_or_other_logs_share_nothing(store, tmp_path):
    other = tmp_path / "other"
    icdp.generate(other, scenarios=12)
    cases = [(TINY + ICDP, store), (f'vehicle = "truck"\n{TINY}{ICDP}', store), (TINY + ICDP, other)]
    assert len({job["folder"] for text, logs in cases for job in jobs_of(text, logs, tmp_path)}) == 12


def test_only_edits_to_what_decides_a_job_rename_it(tmp_path):
    shutil.copytree(SOURCE_ROOT / "icdp", tmp_path / "icdp", ignore=shutil.ignore_patterns("__pycache__"))

    def changed_by(module, line):
        before = [code_digest(roots, tmp_path) for roots in (TRAINING, SCORING)]
        with (tmp_path / "icdp" / module).open("a") as file:
            file.write(line)
        return [code_digest(roots, tmp_path) != own for roots, own in zip((TRAINING, SCORING), before, strict=True)]

    assert changed_by("training/update.py", "X = 1\n") == [True, False]
    assert changed_by("planners/pdm_scoring.py", "X = 1\n") == [False, True]
    assert changed_by("features/lanes.py", "X = 1\n") == [True, True]
    assert changed_by("training/update.py", '# a remark\n"""And another."""\n') == [False, False]
    assert changed_by("reporting/html.py", "X = 1\n") == changed_by("cli/train.py", "X = 1\n") == [False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("preset = tiny", "not valid TOML"),
        (TINY, "it has no planners"),
        (ICDP, "planner 1: it has no preset"),
        (f"seed = 1\n{TINY}{ICDP}", "unknown key 'seed'; did you mean 'seeds'"),
        (f"seeds = 3\n{TINY}{ICDP}", "seeds is 3; give a list"),
        (f"seeds = [1, 1]\n{TINY}{ICDP}", "in seeds, 1 is there twice"),
        (f"settings = {{ seed = 1 }}\n{TINY}{ICDP}", "give seeds"),
        (f'vehicle = "bus.toml"\n{TINY}{ICDP}', "vehicle: the vehicle profile"),
        (f"{TINY}{ICDP}settings = {{ gian = 1 }}", "planner 1: settings: unknown setting 'gian'; did you mean 'gain'"),
        (f"{TINY}{ICDP}vary = {{ gain = [1, -1] }}", "vary: gain is -1"),
        (f"{TINY}{ICDP}vary = {{ gain = [1, 1.0] }}", "vary: gain = 1.0 is there twice"),
        (f"{TINY}{ICDP}vary = {{ gain = [1], ema = [0.1] }}", "vary: give one setting"),
        (f"{TINY}{ICDP}refine = 'yes'", "refine is 'yes'; give true or false"),
        (f"{TINY}{ICDP}score = {{ limit = true }}", "score: limit is True; give a whole number"),
        (f"{TINY}{ICDP}score = {{ mode = 'open' }}", "score: unknown mode 'open'"),
        (f"{TINY}{ICDP}score = {{ split = 'vall' }}", "score: split is not one of"),
        (f"{TINY}{ICDP}score = {{ checkpoints = 2 }}", "after its cloning and warm-up the run saves only 1"),
        (f"{TINY}{ICDP}score = {{ checkpoints = 11 }}\nsettings = {{ checkpoint_every = 9 }}", "keep_checkpoints"),
        (f"{TINY}{ICDP}benchmarks = ['test']", "unknown benchmark 'test'"),
        (f"{TINY}{ICDP}[benchmarks.a]\nfamily = 'interplan'\nmode = 'nonreactive'", "benchmarks.a: mode is"),
        (f"{TINY}{ICDP}[benchmarks.'../a']", "files are named after it"),
        (TINY + ICDP + ICDP, "the planner 'icdp' is there twice"),
        ("[[planners]]\nname = 'x'", r"planner 1 \(x\): give a method"),
        ("[[planners]]\nbaseline = 'pdm'", "baseline: unknown planner 'pdm'; did you mean 'pdm-closed'"),
        (f"{TINY}[[planners]]\nmethod = 'bc'\nvary = {{ gain = [0, 3] }}", "the method bc only clones"),
        (f"{TINY}{ICDP}score = {{ split = 'elsewhere.txt' }}", "elsewhere.txt selects nothing"),
        ("[[planners]]\nbaseline = 'idm'\nseeds = [1]", "takes no seeds"),
        ("[[planners]]\nbaseline = 'idm'\nrefine = true", "refine: "),
    ],
)
def test_a_faulty_file_is_refused_before_any_work(text, message, store, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    (tmp_path / "elsewhere.txt").write_text("a-log-of-another-store")
    with pytest.raises(icdp.IcdpError, match=f"a.toml.*{message}"):
        icdp.sweep(tmp_path / "a.toml", tmp_path / "out", store=store)
    assert not (tmp_path / "out").exists()


def test_the_study_s_files_share_their_stages(shipped, store, tmp_path):
    jobs = {}
    for name in ("choices", "ablations", "test"):
        listed = icdp.sweep(shipped[f"interaction-{name}"], tmp_path, store=store, list=True).jobs
        jobs |= {job["folder"][-12:]: job["kind"] for job in listed}
    assert [list(jobs.values()).count(kind) for kind in ("cloning", "warm-up")] == [3, 3 + 2]

"""`icdp demo`: the whole pipeline at a small size, on generated traffic. Nothing is computed beforehand."""

from functools import partial
from pathlib import Path

from icdp.commands.eval import eval
from icdp.commands.generate import generate
from icdp.commands.report import report
from icdp.commands.train import train
from icdp.errors import IcdpError
from icdp.files import claim_folder, read_manifest, write_json
from icdp.progress import say
from icdp.reporting.comparison import compare
from icdp.reporting.inputs import read_planners
from icdp.reporting.style import label, points

VERSION = 1
MANIFEST = "demo.json"
METHODS, BASELINES = ("bc", "offline-rl", "icdp", "replay"), ("idm", "log")

SCENARIOS = 2016
CLONING, WARM_UP, GUIDED = 3500, 800, 400
SETTINGS = {"warmup_updates": WARM_UP, "ema": 0.015}  # so short a warm-up needs faster delayed copies


def demo(out: Path | str = "demo", *, seed: int = 0, device: str | None = None) -> Path:
    """Generate, train, score and report in the folder `out`, which is returned. A second call resumes."""
    folder = Path(out).expanduser()
    store, runs, results = folder / "store", folder / "runs", folder / "results"
    with claim_folder(folder, MANIFEST):
        _begin(folder / MANIFEST, seed)
        say("1/4 Generating traffic")
        generate(store, scenarios=SCENARIOS, seed=seed)

        say("2/4 Cloning it, and warming up the critic and the classifiers")
        learn = partial(train, store, preset="tiny", seed=seed, set=SETTINGS, device=device)
        warm = learn(runs / "warm-up", method="icdp", bc_updates=CLONING, updates=WARM_UP)

        say("3/4 Training each method from that shared start")
        for method in METHODS:
            learn(runs / method, method=method, init=warm, updates=GUIDED)

        say("4/4 Driving on maps that no planner has seen")
        planners = {method: runs / method for method in METHODS} | {name: name for name in BASELINES}
        for name, planner in planners.items():
            if not eval(planner, store, results / name, seed=seed, device=device).complete:
                raise IcdpError(f"{name} failed in some scenarios; {results / name / 'scores.csv'} gives the causes")
        report(_results(folder), folder / "report.html")
    return folder


def _begin(path: Path, seed: int) -> None:
    if not path.exists():
        write_json(path, {"format": "icdp-demo", "version": VERSION, "seed": seed})
    elif (began := read_manifest(path, "demo", VERSION)["seed"]) != seed:
        raise IcdpError(f"{path.parent} holds the demo with seed {began}, not {seed}; give another --out")


def _results(folder: Path) -> list[str]:
    return [f"{name}={folder / 'results' / name}" for name in (*METHODS, *BASELINES)]


def describe(folder: Path) -> str:
    """Each planner's score, and whether its lead or loss against cloning is more than noise."""
    lines = []
    for comparison in compare(read_planners(_results(folder))):
        versus = {}
        for ahead, behind, gap, verdict in comparison.differences:
            if ahead.name == METHODS[0]:
                versus[behind.name] = f"{points(gap.mean)} behind bc: {verdict}"
            elif behind.name == METHODS[0]:
                versus[ahead.name] = f"{points(gap.mean)} ahead of bc: {verdict}"
        lines += ["", f"{label(comparison.mode):<14}{'score':>6}  95 % interval"]
        for planner, score, *_ in comparison.standings:
            interval = " to ".join(points(end) for end in (score.low, score.high) if end is not None) or "too few logs"
            lines.append(f"{planner.name:<14}{points(score.mean):>6}  {interval:<15}{versus.get(planner.name, '')}")
    return "\n".join(line.rstrip() for line in lines)

"""The report as one HTML file. Summaries are written here; page/*.js draws the scenario table, replays and curves."""

import base64
import hashlib
import math
import shlex
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from statistics import fmean
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import jinja2

from icdp.evaluation.statistics import Estimate
from icdp.reporting import style
from icdp.reporting.comparison import ALL_PAIRS_UP_TO, CLEAR, Comparison, alerts, notes, published
from icdp.reporting.films import by_map, film_of, most_telling
from icdp.reporting.losses import Cause, causes_of, metric_names, scores_by_type
from icdp.reporting.packing import pack
from icdp.reporting.robustness import trends
from icdp.reporting.runs import Key, Planner
from icdp.reporting.tables import FORMATS, summary_tables
from icdp.sim.score import LEAST_TTC_S

SCRIPTS = ("dom", "unpack", "plot", "stage", "scenarios", "drive", "replay", "controls", "moments", "training", "main")
STYLES = ("base", "views", "summary")
REPLAYS = 100
REPLAY_BYTES = 16_000_000  # unless a number of replays is asked for
WORST_SHOWN = 6


class SweepView(NamedTuple):
    benchmark: str
    pages: dict[str, str]  # the file of each benchmark's page
    plots: list[str]  # SVG


def render(
    planners: Sequence[Planner],
    comparisons: Sequence[Comparison],
    replays: int | None,
    asked: Collection[Key] = (),
    sweep: SweepView | None = None,
) -> str:
    """`asked` are kept as replays beside the `replays` most telling."""
    films = _films(planners, replays, asked)
    scenarios = _scenarios(planners, {key: number for number, key in enumerate(films)})
    causes = {cause["metric"] for row in scenarios for cell in row["cells"] for cause in cell["causes"]}
    metrics = [name for name in (*metric_names(planners), style.FAILED, style.OTHER) if name in causes]
    script = "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    trained = _trained(planners)
    losses = [loss for each in comparisons for own in each.standings for loss in own.losses.values()]
    return _template().render(
        planners=planners,
        comparisons=comparisons,
        alerts=list(alerts(comparisons, planners)),
        notes=notes(comparisons, planners),
        published=published(planners),
        sweep=sweep,
        trends=trends(comparisons),
        tables=summary_tables(planners, comparisons),
        metrics=metrics,
        greatest_loss=max((loss.lost for loss in losses), default=1),
        scenarios=scenarios,
        worst=scenarios[:WORST_SHOWN],
        films=list(films.values()),
        trained=trained and pack(trained),
        data=pack(_data(planners, comparisons, metrics) | {"scenarios": scenarios}),
        css="\n".join(_asset(f"{name}.css") for name in STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files("icdp.reporting").joinpath("page", name).read_text("utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": style.label, "points": style.points, "counted": style.counted, "quoted": quote}
    helpers = {"axis": _axis, "address": _address, "scores_by_type": scores_by_type}
    constants = {"COLOURS": style.COLOURS, "FORMATS": FORMATS, "CLEAR": CLEAR, "ALL_PAIRS_UP_TO": ALL_PAIRS_UP_TO}
    return environment.get_template("report.html", globals=helpers | constants)


def _address(view: str, **settings: Any) -> str:
    return f"#{view}?{urlencode({name: value for name, value in settings.items() if value is not None})}"


def _axis(estimates: Sequence[Estimate], others: Sequence[float]) -> list[float]:
    """Round ticks that span some intervals and other values."""
    values = [*others, *(value for own in estimates for value in own[:3] if value is not None)]
    low, high = min(values), max(values)
    step = next(step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5) if 4 * step >= high - low)
    last = math.ceil(high / step - 1e-9)
    return [tick * step for tick in range(min(math.floor(low / step + 1e-9), last - 1), last + 1)]


def _films(planners: Sequence[Planner], count: int | None, asked: Collection[Key]) -> dict[Key, str]:
    telling = most_telling(planners)[: REPLAYS if count is None else count]
    packed = {key: pack(film_of(planners, key)) for key in by_map(planners, {*asked, *telling})}
    films, size = {key: packed[key] for key in asked}, 0
    for key in telling:
        size += len(packed[key])
        if count is None and size > REPLAY_BYTES:
            break
        films[key] = packed[key]
    return films


def _scenarios(planners: Sequence[Planner], replays: Mapping[Key, int]) -> list[dict[str, Any]]:
    """A row for each scenario and mode, worst first."""
    rows: dict[Key, dict[str, Any]] = {}
    for number, planner in enumerate(planners):
        for key, own in planner.outcomes.items():
            run, worst = own[0]
            names = {"token": worst.token, "log": worst.log, "type": worst.type, "mode": worst.mode}
            cell = {
                "planner": number,
                "score": _points(planner.scores[key]),
                "causes": [*map(_cause, causes_of(worst))],
            }
            if len(own) > 1:
                cell |= {"run": run.label, "worst": _points(worst.score)}
            rows.setdefault(key, names | {"replay": replays.get(key), "cells": []})["cells"].append(cell)
    means = {key: fmean(planner.scores[key] for planner in planners if key in planner.scores) for key in rows}
    return [rows[key] for key in sorted(rows, key=lambda key: (means[key], key))]


def _points(share: float) -> float:
    return round(100 * share, 3)


def _cause(cause: Cause) -> dict[str, Any]:
    return {"metric": cause.metric, "text": cause.text, "time": cause.time_s, "lost": _points(cause.lost)}


def _data(planners: Sequence[Planner], comparisons: Sequence[Comparison], metrics: Sequence[str]) -> dict[str, Any]:
    folders = dict.fromkeys(run.label for planner in planners for run in planner.runs if run.result)
    return {
        "planners": [
            {"name": planner.name, "colour": planner.colour, "foreign": not any(run.result for run in planner.runs)}
            for planner in planners
        ],
        "modes": {each.mode: style.label(each.mode) for each in comparisons},
        "metrics": {name: style.label(name) for name in metrics},
        "colours": {**style.COLOURS, **style.SCALES},
        "kinds": style.KIND_COLOURS,
        "lights": style.LIGHT_COLOURS,
        "leastTtc": LEAST_TTC_S,
        "command": shlex.join(["icdp", "report", *folders, "--out", "report.html"]),
    }


def _trained(planners: Sequence[Planner]) -> list[dict[str, Any]]:
    """For each trained planner, its first run."""
    firsts = ((planner, next((run for run in planner.runs if run.training), None)) for planner in planners)
    return [run.training | {"name": own.name, "colour": own.colour, "facts": run.facts} for own, run in firsts if run]

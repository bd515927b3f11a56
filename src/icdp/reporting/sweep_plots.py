"""What a sweep plots: scores against each varied setting, and collisions against progress."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from icdp.evaluation.statistics import Estimate
from icdp.reporting.plots import Point, Series, draw, round_axis, setting_axis
from icdp.reporting.runs import Planner
from icdp.reporting.tables import flagged
from icdp.sweeps.experiment import Variant

NEAR = 3.0  # points; a level this close to the lines is always drawn


class Mark(NamedTuple):
    """A variant's figures on one benchmark in one mode."""

    variant: Variant
    planner: Planner
    line: int  # the same for the variants that are joined
    score: Estimate
    gap: Estimate | None  # paired, over the first planner
    collisions: float  # the share of drives with an at-fault one
    progress: float


def plots_of(marks: Sequence[Mark], first: Planner, where: str) -> Iterator[tuple[str, str]]:
    """Each with its name."""
    scores, gaps = [(mark, mark.score) for mark in marks], [(mark, mark.gap) for mark in marks if mark.gap]
    for setting in dict.fromkeys(mark.variant.setting for mark in marks if mark.variant.setting):
        yield setting, _against(setting, scores, f"Score against {setting}: {where}", "Score")
        if any(mark.variant.setting == setting and mark.planner is not first for mark, _ in gaps):
            title = f"Paired difference against {setting}: {where}"
            yield f"{setting}-paired", _against(setting, gaps, title, f"Points over {first.name}")
    yield "collisions", _collisions(marks, f"Collisions against progress: {where}")


def _against(setting: str, estimates: Sequence[tuple[Mark, Estimate]], title: str, quantity: str) -> str:
    """Planners that vary nothing are drawn as levels, unless they lie so far off as to flatten the lines."""
    varied = [(mark, own) for mark, own in estimates if mark.variant.setting == setting]
    values = {mark.variant.shown_value: mark.variant.value for mark, _ in varied}
    places = {text: own if isinstance(own, int | float) else n for n, (text, own) in enumerate(values.items())}
    points = [(mark, _with_interval(places[mark.variant.shown_value], own)) for mark, own in varied]
    points.sort(key=lambda pair: (pair[0].line, pair[1].x))
    heights = [100 * value for _, own in varied for value in own[:3] if value is not None]
    reach = max((max(heights) - min(heights)) / 2, NEAR)
    for mark, own in estimates:
        if not mark.variant.setting and min(heights) - reach <= 100 * own.mean <= max(heights) + reach:
            points.append((mark, Point(None, 100 * own.mean)))
    across = setting_axis(setting, {place: text for text, place in places.items()})
    up = round_axis(f"{quantity} (95 % interval)", [*heights, *(point.y for _, point in points)])
    return draw(title, across, up, _series(points))


def _with_interval(x: float, estimate: Estimate) -> Point:
    mean, low, high, *_ = estimate
    return Point(x, 100 * mean, None if low is None or high is None else (100 * low, 100 * high))


def _collisions(marks: Sequence[Mark], title: str) -> str:
    def order(mark: Mark) -> tuple[int, float]:
        return mark.line, mark.variant.value if isinstance(mark.variant.value, int | float) else 0

    def point(mark: Mark) -> Point:
        return Point(100 * mark.progress, 100 * mark.collisions, label=mark.variant.shown_value or mark.variant.planner)

    across = round_axis("Progress, %", [100 * mark.progress for mark in marks])
    up = round_axis("Drives with an at-fault collision, %", [100 * mark.collisions for mark in marks])
    points = [(mark, point(mark)) for mark in sorted(marks, key=order)]
    return draw(title, across, up, _series(points, with_setting=True))


def _series(points: Sequence[tuple[Mark, Point]], *, with_setting: bool = False) -> list[Series]:
    """A name keeps its flags, since a plot may be shown far from its report."""
    lines = defaultdict(list)
    for mark, point in points:
        name, setting, _ = mark.variant
        name = f"{name}, by {setting}" if with_setting and setting else name
        lines[flagged(mark.planner, name), mark.planner.colour, mark.line].append(point)
    return [Series(*style, own) for style, own in lines.items()]

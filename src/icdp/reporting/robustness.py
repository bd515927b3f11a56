"""How a planner's score falls as one condition worsens and the others stay as they are."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from icdp.planners.degraded import in_words
from icdp.reporting.comparison import Comparison, Standing

LESS_IS_WORSE = ("grip",)


class Trend(NamedTuple):
    mode: str
    option: str
    held: str  # the other conditions, in words
    levels: list[float | None]  # mildest first; None is without the option
    lines: list[dict[float | None, Standing]]  # for each recipe, in the same order


def trends(comparisons: Sequence[Comparison]) -> list[Trend]:
    options = {name for each in comparisons for own in each.standings for name in own.planner.runs[0].degradation}
    return [trend for option in sorted(options) for each in comparisons for trend in _trends(each, option)]


def _trends(comparison: Comparison, option: str) -> Iterator[Trend]:
    def severity(level: float | None) -> tuple[bool, float]:
        return level is not None, (level or 0) * (-1 if option in LESS_IS_WORSE else 1)

    charts: dict[str, dict[Hashable, dict[float | None, Standing]]] = defaultdict(lambda: defaultdict(dict))
    for standing in sorted(comparison.standings, key=lambda own: severity(own.planner.runs[0].degradation.get(option))):
        run = standing.planner.runs[0]
        held = in_words({name: value for name, value in run.degradation.items() if name != option})
        charts[held][run.recipe][run.degradation.get(option)] = standing
    for held, by_recipe in charts.items():
        if lines := [line for line in by_recipe.values() if len(line) > 1]:
            levels = sorted({level for line in lines for level in line}, key=severity)
            yield Trend(comparison.mode, option, held, levels, lines)

"""Line and scatter plots as SVG that stands alone, in tones that can be read on a light or a dark background."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from icdp.reporting.style import PLOT_INK

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 520, 56, 500, 40, 290  # the frame's edges, in pixels
LEGEND_TOP, LINE_HEIGHT, LETTER_WIDTH = 352, 19, 7
INSET = 22  # between the frame and the first and last value of a setting
MARKERS = (  # so that nothing is told by hue alone
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0z",
    "m-3.6 -3.6h7.2v7.2h-7.2z",
    "m0 -5l4.8 8.4h-9.6z",
    "m0 -5.2l5.2 5.2l-5.2 5.2l-5.2 -5.2z",
    "m0 5l4.8 -8.4h-9.6z",
)


class Point(NamedTuple):
    x: float | None  # None for a level, which is drawn across the plot
    y: float
    interval: tuple[float, float] | None = None  # of y
    label: str = ""


class Series(NamedTuple):
    name: str
    colour: str
    style: int  # which marker
    points: list[Point]  # joined in this order


class Axis(NamedTuple):
    title: str
    ticks: dict[float, str]
    logarithmic: bool = False
    inset: float = 0

    def scale(self, start: float, end: float) -> Callable[[float], float]:
        """From a value to its pixel."""
        warp: Callable[[float], float] = math.log if self.logarithmic else float
        low, high, start, end = warp(min(self.ticks)), warp(max(self.ticks)), start + self.inset, end - self.inset
        return lambda value: round(
            start + (end - start) * ((warp(value) - low) / (high - low) if high > low else 0.5), 1
        )


def round_axis(title: str, values: Sequence[float]) -> Axis:
    """For points out of 100, and their differences."""
    low, high = min(values), max(values)
    step = next(step for step in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50) if 6 * step >= high - low)
    first = min(math.floor(low / step + 1e-9), round(100 / step) - 1)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return Axis(title, {tick * step: f"{tick * step:g}".replace("-", "−") for tick in range(first, last + 1)})


def setting_axis(title: str, ticks: dict[float, str]) -> Axis:
    """A tick at each value, on whichever scale keeps the closest two further apart."""

    def closest(axis: Axis) -> float:
        places = sorted(map(axis.scale(0, WIDTH), ticks))
        return min((b - a for a, b in pairwise(places)), default=0)

    return max((Axis(title, ticks, log, INSET) for log in (False, True) if not log or min(ticks) > 0), key=closest)


def draw(title: str, across: Axis, up: Axis, series: Sequence[Series]) -> str:
    x, y = across.scale(LEFT, RIGHT), up.scale(BOTTOM, TOP)
    legend, last_line = _legend(series)
    height = last_line + 12
    # Intervals at one value would hide each other.
    barred = [own for own in series if any(point.interval for point in own.points)]
    shifts = {
        own.name: (number - (len(barred) - 1) / 2) * min(5, 24 / len(barred)) for number, own in enumerate(barred)
    }
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="12" fill="{PLOT_INK}">',
        f"<title>{escape(title)}</title>",
        _text(8, 19, title, 'font-size="14" font-weight="600"'),
        *_frame(across, up, x, y),
        *(part for own in series for part in _series(own, x, y, shifts.get(own.name, 0))),
        *_labels(series, x, y),
        *legend,
        "</svg>\n",
    ]
    return "\n".join(parts)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escape(text)}</text>'


def _frame(across: Axis, up: Axis, x: Callable[[float], float], y: Callable[[float], float]) -> Iterator[str]:
    middle = 'text-anchor="middle"'
    for tick, text in up.ticks.items():
        yield f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="{PLOT_INK}" opacity="0.22"/>'
        yield _text(LEFT - 7, y(tick) + 4, text, 'text-anchor="end"')
    for tick, text in across.ticks.items():
        yield f'<path d="M{x(tick)} {BOTTOM}v5" stroke="{PLOT_INK}"/>'
        yield _text(x(tick), BOTTOM + 19, text, middle)
    yield f'<path d="M{LEFT} {BOTTOM}H{RIGHT}" stroke="{PLOT_INK}"/>'
    yield _text((LEFT + RIGHT) / 2, BOTTOM + 38, across.title, middle)
    yield _text(-(TOP + BOTTOM) / 2, 17, up.title, f'{middle} transform="rotate(-90)"')


def _series(series: Series, x: Callable[[float], float], y: Callable[[float], float], shift: float) -> Iterator[str]:
    stroke, places = f'fill="none" stroke="{series.colour}"', []
    for point in series.points:
        if point.x is None:
            yield f'<path d="M{LEFT} {y(point.y)}H{RIGHT}" {stroke} stroke-width="1.5" stroke-dasharray="5 4"/>'
            yield _marker(series, RIGHT + 6, y(point.y))
            continue
        places.append((x(point.x) + shift, y(point.y)))
        if point.interval:
            bar = f"M{places[-1][0]:g} {y(point.interval[0])}V{y(point.interval[1])}"
            yield f'<path d="{bar}" {stroke} stroke-width="2" opacity="0.5"/>'
    if len(places) > 1:
        yield f'<polyline points="{" ".join(f"{a:g},{b:g}" for a, b in places)}" {stroke} stroke-width="2"/>'
    yield from (_marker(series, *place) for place in places)


def _marker(series: Series, x: float, y: float) -> str:
    return f'<path d="M{x:g} {y:g}{MARKERS[series.style % len(MARKERS)]}" fill="{series.colour}"/>'


def _labels(series: Sequence[Series], x: Callable[[float], float], y: Callable[[float], float]) -> Iterator[str]:
    """Each goes to the first corner of its point that is free, and is left out if none is."""
    points = [
        (own, point.label, x(point.x), y(point.y)) for own in series for point in own.points if point.x is not None
    ]
    taken = [(a, b, 4.0) for _, _, a, b in points]  # centres and half widths
    for own, label, a, b in points:
        half = len(label) * LETTER_WIDTH / 2
        for u, v in [(a + side * (half + 4), b + rise) for rise in (-10, 10) for side in (1, -1)] * bool(label):
            inside = LEFT + half < u < WIDTH - half and v < BOTTOM
            if inside and all(abs(u - c) >= half + h or abs(v - d) >= 10 for c, d, h in taken):
                taken.append((u, v, half))
                yield _text(u, v + 4, label, f'text-anchor="middle" font-size="11" fill="{own.colour}"')
                break


def _legend(series: Sequence[Series]) -> tuple[list[str], int]:
    """Its parts, and the height of its last line."""
    parts, x, y = [], LEFT, LEGEND_TOP
    for own in series:
        width = 30 + len(own.name) * LETTER_WIDTH
        if x > LEFT and x + width > WIDTH:
            x, y = LEFT, y + LINE_HEIGHT
        parts += [_marker(own, x + 5, y - 4), _text(x + 15, y, own.name)]
        x += width
    return parts, y

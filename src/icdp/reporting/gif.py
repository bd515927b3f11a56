"""Replays as animated GIFs, drawn with Pillow and so with no display."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from icdp.reporting.films import Film
from icdp.reporting.losses import Cause
from icdp.reporting.style import COLOURS, KIND_COLOURS, LIGHT_COLOURS, points

FINE = 2  # drawn this much larger and then shrunk, which smooths the edges
WIDTH, HEIGHT, HEADER, FOOTER, GAP = 480, 360, 38, 34, 4  # of one planner's pane, in pixels
LEAST_SCALE, GREATEST_SCALE = 5.5, 9.0  # pixels to the metre
EDGE_M = 9.0  # the camera stands still if the drives can stay this far from the pane's edges
FARTHEST_M = 400.0  # an ego that strays further from its start drives out of the picture
LEAST_LOSS = 0.01  # worth a caption
FRAME_MS, PAUSE_MS = 100, 1500
INK, QUIET, PAPER = COLOURS["human"], "#66707a", "#ffffff"


class Caption(NamedTuple):
    name: str
    colour: str
    score: float
    causes: list[Cause]  # the costliest first

    @property
    def loss(self) -> Cause | None:
        return next((cause for cause in self.causes if cause.lost >= LEAST_LOSS), None)


class Pen:
    """Draws in metres on a fine image. `lens` turns metres into pixels, among which the image begins at `corner`."""

    def __init__(self, image: Image.Image, lens: np.ndarray, corner: np.ndarray) -> None:
        self.draw, self.lens, self.corner = ImageDraw.Draw(image), lens, corner

    def pixels(self, points: np.ndarray) -> list[float]:
        return (FINE * (points[:, :2] @ self.lens - self.corner)).clip(-3e4, 3e4).ravel().tolist()

    def line(self, points: np.ndarray, colour: str, width: float) -> None:
        self.draw.line(self.pixels(points), colour, round(FINE * width))

    def dots(self, points: np.ndarray, radius: float, fill: str, outline: str | None = None) -> None:
        for x, y in np.reshape(self.pixels(points), (-1, 2)):
            reach = FINE * radius
            self.draw.ellipse((x - reach, y - reach, x + reach, y + reach), fill, outline, FINE)

    def box(self, box: Sequence[float], fill: str | None, outline: str | None, ahead: float = 0.0) -> None:
        """`box` is x, y, heading, length and width. Its centre is `ahead` of that point."""
        x, y, heading, length, width = box
        turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
        half, cut = np.array([length, width]) / 2, min(0.25, width / 4)
        corner = np.array([half - [0, cut], half - [cut, 0]])
        ring = np.vstack([corner, corner[::-1] * [-1, 1], -corner, corner[::-1] * [1, -1], corner[:1]])
        windscreen = np.array([[-0.3, 0.3 * width], [0, 0], [-0.3, -0.3 * width]]) + np.array([length / 2 - 1.1, 0])
        ring, windscreen = ((part + np.array([ahead, 0])) @ turn + [x, y] for part in (ring, windscreen))
        if fill:
            self.draw.polygon(self.pixels(ring), fill)
        if fill and length > 2.5:
            self.line(windscreen, PAPER, 1.5)
        if outline:
            self.line(ring, outline, 1)


def draw_gif(job: tuple[Film, Sequence[Caption]]) -> bytes:
    """The film's drives side by side, with a pause at each one's costliest failure."""
    film, captions = job
    drives = film["drives"]
    lens, cameras = _cameras([drive["ego"][:, :2].clip(-FARTHEST_M, FARTHEST_M) for drive in drives])
    corner = np.vstack(cameras).min(axis=0)
    ground = _ground(film["ground"], lens, corner, np.vstack(cameras).max(axis=0) + np.array([WIDTH, HEIGHT]))
    times = max((drive["time"] for drive in drives), key=len)

    def frame(sample: int) -> Image.Image:
        image = Image.new("RGB", (len(drives) * (WIDTH + GAP) - GAP, HEADER + HEIGHT + FOOTER), PAPER)
        for number, (drive, camera, caption) in enumerate(zip(drives, cameras, captions, strict=True)):
            now, left = min(sample, len(camera) - 1), number * (WIDTH + GAP)
            x, y = FINE * (camera[now] - corner)
            view = ground.crop((x, y, x + FINE * WIDTH, y + FINE * HEIGHT))
            _draw_drive(Pen(view, lens, camera[now]), drive, now, caption.colour)
            image.paste(view.reduce(FINE), (left, HEADER))
            _annotate(ImageDraw.Draw(image), left, caption, times[sample], times[-1])
        return image

    failures = [own.time_s for caption in captions if (own := caption.loss) and own.time_s is not None]
    pauses = {len(times) - 1, *(int(np.abs(times - time_s).argmin()) for time_s in failures)}
    durations = [PAUSE_MS if sample in pauses else FRAME_MS for sample in range(len(times))]
    return _encode(frame, durations, [*COLOURS.values(), *(caption.colour for caption in captions)])


def _cameras(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """A lens under which the longest drive runs left to right, and each pane's top left corner at each sample.

    A camera moves no more than it must, which is calmer to watch and keeps the file small.
    """
    x, y = max((path[-1] - path[0] for path in paths), key=lambda step: np.hypot(*step))
    heading, size = np.arctan2(y, x), np.array([WIDTH, HEIGHT])
    turn = np.array([[np.cos(heading), np.sin(heading)], [np.sin(heading), -np.cos(heading)]])
    turned = np.vstack(paths) @ turn
    middle, needed = (turned.min(axis=0) + turned.max(axis=0)) / 2, np.ptp(turned, axis=0) + 2 * EDGE_M
    scale = np.clip((size / needed).min(), LEAST_SCALE, GREATEST_SCALE)
    slack = np.maximum(needed - size / scale, 0) / 2
    centres = [(path @ turn).clip(middle - slack, middle + slack) for path in paths]
    return scale * turn, [np.rint(scale * centre - size / 2).astype(int) for centre in centres]


def _ground(layers: Sequence[dict[str, Any]], lens: np.ndarray, low: np.ndarray, high: np.ndarray) -> Image.Image:
    image = Image.new("RGB", tuple((FINE * (high - low)).tolist()), COLOURS["ground"])
    pen = Pen(image, lens, low)
    for layer in layers:
        for rings in layer["shapes"]:
            # One outline through every ring and back to the start leaves the holes open.
            outline = np.vstack([part for ring in rings for part in (ring, ring[:1], rings[0][:1])])
            if layer["fill"]:
                pen.draw.polygon(pen.pixels(outline), COLOURS[layer["fill"]])
            else:
                pen.line(outline, COLOURS[layer["stroke"]], 1)
    return image


def _draw_drive(pen: Pen, drive: dict[str, Any], now: int, colour: str) -> None:
    for _, signal, state in drive["lights"][drive["lights"][:, 0] == now]:
        _light(pen, drive["signals"][signal], LIGHT_COLOURS[state])
    pen.dots(drive["human"][::3], 0.8, QUIET)
    pen.line(drive["ego"][: now + 1], colour, 1)
    hit = {track for track, sample in drive["hit"] if sample <= now}
    for track, _, *box in drive["boxes"][drive["boxes"][:, 1] == now]:
        fill = "failure" if track in hit else KIND_COLOURS[drive["kinds"][int(track)]]
        pen.box(box, COLOURS[fill], INK if track in hit else None)
    length, width, ahead = (drive["vehicle"][name] for name in ("length", "width", "axle_to_centre"))
    pen.box([*drive["human"][now, :3], length, width], None, QUIET, ahead)
    if now < len(drive["plans"]):
        pen.line(drive["plans"][now], colour, 2.5)
        pen.dots(drive["plans"][now][::2], 2.6, PAPER, colour)
    pen.box([*drive["ego"][now, :3], length, width], colour, INK, ahead)


def _light(pen: Pen, line: np.ndarray, state: str) -> None:
    if state == "green":
        pen.line(line, COLOURS[state], 0.5)
        return
    along = (line[1] - line[0]) / max(float(np.hypot(*line[1] - line[0])), 1e-6)
    pen.dots(line, 0.8, COLOURS[state])
    pen.line(line[0] + np.outer([-1.4, 1.4], [-along[1], along[0]]), COLOURS[state], 3.5)


def _annotate(draw: ImageDraw.ImageDraw, left: int, caption: Caption, time_s: float, end_s: float) -> None:
    right, floor, cause = left + WIDTH - 1, HEADER + HEIGHT, caption.loss
    draw.rounded_rectangle((left + 12, 13, left + 23, 24), 3, caption.colour)
    _write(draw, (left + 31, HEADER // 2), caption.name, INK, 16, WIDTH - 150)
    _write(draw, (right - 12, HEADER // 2), f"score {points(caption.score)}", INK, 16, anchor="rm")
    draw.rectangle((left, floor, left + (WIDTH - 1) * time_s / (end_s or 1), floor + 2), caption.colour)
    _write(draw, (right - 12, floor + 19), f"{time_s:.1f} s", QUIET, 14, anchor="rm")
    if cause and time_s >= (cause.time_s or 0) - 0.01:
        colour = QUIET if cause.time_s is None else COLOURS["failure"]
        _write(draw, (left + 12, floor + 19), cause.text, colour, 14, WIDTH - 75)


def _write(
    draw: ImageDraw.ImageDraw,
    at: tuple[int, int],
    text: str,
    colour: str,
    size: int,
    room: int = WIDTH,
    anchor: str = "lm",
) -> None:
    font = _font(size)
    text = " ".join(text.split())[:120].replace("²", "^2").replace("³", "^3")  # Pillow's own font lacks them
    while font.getlength(text) > room:
        text = text[:-4] + "..."
    draw.text(at, text, colour, font, anchor)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _encode(frame: Callable[[int], Image.Image], durations: list[int], colours: Sequence[str]) -> bytes:
    """All frames share one palette, so that only what moves is stored again."""
    exact = np.array([[ImageColor.getrgb(colour) for colour in colours]], np.uint8)
    stills = [np.asarray(frame(sample)).reshape(1, -1, 3) for sample in (0, len(durations) // 2, len(durations) - 1)]
    palette = Image.fromarray(np.hstack([exact, *stills])).quantize(255, Image.Quantize.MAXCOVERAGE)

    def indexed(image: Image.Image) -> Image.Image:
        return image.quantize(palette=palette, dither=Image.Dither.NONE)

    # Pillow matches colours only roughly, which would leave white off-white, so their entries are set right after.
    entries = np.array(palette.getpalette(), np.uint8).reshape(-1, 3)
    entries[np.asarray(indexed(Image.fromarray(exact)))] = exact
    first, *rest = images = [indexed(frame(sample)) for sample in range(len(durations))]
    for image in images:
        image.putpalette(entries.tobytes())
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)
    return content.getvalue()

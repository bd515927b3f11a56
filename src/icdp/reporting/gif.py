"""Replays as animated GIFs, drawn with Pillow and so with no display."""

import io
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from icdp.reporting.films import Film
from icdp.reporting.losses import Cause
from icdp.reporting.style import COLOURS, KIND_COLOURS, LIGHT_COLOURS, points

FINE = 2  # drawn this much larger and then shrunk, which smooths the edges
WIDTH, HEIGHT, HEADER, FOOTER, GAP = 480, 360, 38, 34, 4  # of one planner's pane, in pixels
SCALE = 8.0  # pixels to the metre
EDGE_M = 14.0  # the camera stands still if the drives stay this far from the pane's edges
FARTHEST_M = 400.0  # an ego that strays further from its start drives out of the picture
FRAME_MS, PAUSE_MS = 100, 1500
INK, QUIET, PAPER = COLOURS["human"], "#66707a", "#ffffff"


class Caption(NamedTuple):
    name: str
    colour: str
    score: float
    cause: Cause | None  # the costliest


class Pen:
    """Draws in metres on an image whose top left corner is at `corner`."""

    def __init__(self, image: Image.Image, corner: np.ndarray) -> None:
        self.draw, self.corner = ImageDraw.Draw(image), corner

    def pixels(self, points: np.ndarray) -> list[float]:
        return ((points[:, :2] - self.corner) * [FINE * SCALE, -FINE * SCALE]).clip(-3e4, 3e4).ravel().tolist()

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
    cameras = _cameras(drives)
    reach = np.array([WIDTH, HEIGHT]) / SCALE / 2
    low, high = np.vstack(cameras).min(axis=0) - reach, np.vstack(cameras).max(axis=0) + reach
    ground, corner = _ground(film["ground"], low, high), np.array([low[0], high[1]])
    times = max((drive["time"] for drive in drives), key=len)
    frames = []
    for sample, time_s in enumerate(times):
        frame = Image.new("RGB", (len(drives) * (WIDTH + GAP) - GAP, HEADER + HEIGHT + FOOTER), PAPER)
        for number, (drive, camera, caption) in enumerate(zip(drives, cameras, captions, strict=True)):
            now, left = min(sample, len(camera) - 1), number * (WIDTH + GAP)
            frame.paste(
                _view(ground, corner, camera[now] + reach * [-1, 1], drive, now, caption.colour), (left, HEADER)
            )
            _annotate(ImageDraw.Draw(frame), left, caption, time_s, times[-1])
        frames.append(frame)
    failures = [caption.cause.time_s for caption in captions if caption.cause and caption.cause.time_s is not None]
    pauses = {len(times) - 1, *(int(np.abs(times - time_s).argmin()) for time_s in failures)}
    return _encode(frames, [PAUSE_MS if sample in pauses else FRAME_MS for sample in range(len(times))])


def _cameras(drives: Sequence[dict[str, Any]]) -> list[np.ndarray]:
    """Where each pane looks at each sample. It moves no more than it must, which also keeps the file small."""
    paths = [drive["ego"][:, :2].clip(-FARTHEST_M, FARTHEST_M) for drive in drives]
    low, high = np.vstack(paths).min(axis=0), np.vstack(paths).max(axis=0)
    slack = np.maximum((high - low - np.array([WIDTH, HEIGHT]) / SCALE) / 2 + EDGE_M, 0)
    return [path.clip((low + high) / 2 - slack, (low + high) / 2 + slack) for path in paths]


def _ground(layers: Sequence[dict[str, Any]], low: np.ndarray, high: np.ndarray) -> Image.Image:
    width, height = (np.ceil((high - low) * SCALE).astype(int) + 1) * FINE
    image = Image.new("RGB", (width, height), COLOURS["ground"])
    pen = Pen(image, np.array([low[0], high[1]]))
    for layer in layers:
        for rings in layer["shapes"]:
            # One outline through every ring and back to the start leaves the holes open.
            outline = np.vstack([part for ring in rings for part in (ring, ring[:1], rings[0][:1])])
            if layer["fill"]:
                pen.draw.polygon(pen.pixels(outline), COLOURS[layer["fill"]])
            else:
                pen.line(outline, COLOURS[layer["stroke"]], 1)
    return image


def _view(
    ground: Image.Image, ground_corner: np.ndarray, corner: np.ndarray, drive: dict[str, Any], now: int, colour: str
) -> Image.Image:
    offset = np.rint((corner - ground_corner) * [SCALE, -SCALE])
    left, top = FINE * offset.astype(int)
    image = ground.crop((left, top, left + FINE * WIDTH, top + FINE * HEIGHT))
    pen = Pen(image, ground_corner + offset / [SCALE, -SCALE])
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
    return image.reduce(FINE)


def _light(pen: Pen, line: np.ndarray, state: str) -> None:
    if state == "green":
        pen.line(line, COLOURS[state], 0.5)
        return
    along = (line[1] - line[0]) / max(float(np.hypot(*line[1] - line[0])), 1e-6)
    pen.dots(line, 0.8, COLOURS[state])
    pen.line(line[0] + np.outer([-1.4, 1.4], [-along[1], along[0]]), COLOURS[state], 3.5)


def _annotate(draw: ImageDraw.ImageDraw, left: int, caption: Caption, time_s: float, end_s: float) -> None:
    right, floor, cause = left + WIDTH - 1, HEADER + HEIGHT, caption.cause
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


def _encode(frames: Sequence[Image.Image], durations: list[int]) -> bytes:
    """All frames share one palette, so that only what moves is stored again."""
    stills = np.vstack([np.asarray(frame) for frame in (frames[0], frames[len(frames) // 2], frames[-1])])
    palette = Image.fromarray(stills).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
    return content.getvalue()

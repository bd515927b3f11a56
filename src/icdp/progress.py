"""Progress and messages, on standard error. Setting ICDP_QUIET=1 silences them."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

LINE_INTERVAL_S = 2.5  # how often a log file, which cannot redraw a bar, gets a line
SHORTEST_STEP_S = 0.3  # one that ends sooner gets none

_spoke_at = time.monotonic() - LINE_INTERVAL_S  # starting up has been a silence already


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, quiet=os.environ.get("ICDP_QUIET") == "1")


@contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    """For a worker whose leader speaks for it, or a step inside a larger job."""
    before = os.environ.get("ICDP_QUIET", "")
    os.environ["ICDP_QUIET"] = "1" if silent else before
    try:
        yield
    finally:
        os.environ["ICDP_QUIET"] = before


def _print(console: Console, line: str, style: str | None = None) -> None:
    global _spoke_at
    console.print(line, style=style, soft_wrap=True)
    if not console.quiet:
        _spoke_at = time.monotonic()


def say(message: str) -> None:
    _print(_console(), message)


def warn(message: str) -> None:
    _print(_console(), f"warning: {message}", "yellow")


class _Status(ProgressColumn):
    def render(self, task: Task) -> Text:
        parts = [f"{task.completed:,.0f}/{task.total:,.0f}"] if task.total else [f"{task.elapsed or 0:.0f} s"]
        if task.speed:
            parts.append(f"{task.speed:,.1f} {task.fields['unit']}/s")
        if task.time_remaining:
            parts.append(f"{timedelta(seconds=round(task.time_remaining))} left")
        return Text("  ".join([*parts, task.fields["note"] or _compiling()]).rstrip())


def _compiling() -> str:
    """A bar that stands still while Numba compiles would look like a hang."""
    for frame in sys._current_frames().values():
        if any(own.f_code.co_name == "compile_extra" for own, _ in traceback.walk_stack(frame)):
            return "compiling, which only the first run does"
    return ""


class Bar:
    def __init__(self, display: Progress) -> None:
        self._display, self._task = display, display.task_ids[0]

    def advance(self, count: float = 1, note: str | None = None) -> None:
        if note is not None:
            self._display.update(self._task, note=note)
        self._display.advance(self._task, count)


@contextmanager
def progress(description: str, total: float | None = None, *, unit: str = "", done: float = 0) -> Iterator[Bar]:
    """A bar with the rate and the time left. With no `total` it shows only that work is going on."""
    console, status, finished = _console(), _Status(), threading.Event()
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn("{task.description}", markup=False), BarColumn(bar_width=20), status
    display = Progress(*columns, console=console, transient=True, disable=not live, redirect_stdout=False)
    display.add_task(description, total=total, completed=int(done), unit=unit, note="")

    def print_lines() -> None:
        # The first wait counts from the last line, or several short steps would add up to a long silence.
        wait_s = max(_spoke_at + LINE_INTERVAL_S - time.monotonic(), SHORTEST_STEP_S)
        while not live and not finished.wait(wait_s):
            _print(console, f"{description}: {status.render(display.tasks[0])}")
            wait_s = LINE_INTERVAL_S

    threading.Thread(target=print_lines, daemon=True).start()
    try:
        if live:
            display.start()
        yield Bar(display)
    finally:
        finished.set()
        if live:
            display.stop()

"""The exceptions that users are meant to see."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MOST_NAMES = 20


class IcdpError(Exception):
    """A fault in the input or the request. Its message names the cause and the next step."""


class Stopped(IcdpError):
    """The process was told to stop, and has saved its work."""


@contextmanager
def within(place: object, *others: type[Exception]) -> Iterator[None]:
    """Name the file or field in any IcdpError. Exceptions of the `others` kinds become one too."""
    kinds: tuple[type[Exception], ...] = IcdpError, *others
    try:
        yield
    except kinds as error:
        raise IcdpError(f"{place}: {error}") from error


def missing_extra(what: str, extra: str, libraries: str) -> IcdpError:
    """The libraries are named too, since an icdp that came from a wheel or a repository's address has no clone."""
    advice = f"run `pip install {libraries}`, or in icdp's clone `pip install '.[{extra}]'`"
    return IcdpError(f"{what} needs the `{extra}` extra; {advice}")


def unknown(what: str, name: str, known: Iterable[str]) -> IcdpError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(known)
    begun = [own for own in names if own.startswith(name.lower())]
    nearest = difflib.get_close_matches(name.lower(), begun or names, n=1, cutoff=0 if begun else 0.6)
    listed = ", ".join(names[:MOST_NAMES]) + f" and {len(names) - MOST_NAMES:,} more" * (len(names) > MOST_NAMES)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {listed}"
    return IcdpError(f"unknown {what} {name!r}; {hint}")

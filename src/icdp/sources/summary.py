"""What ingest and generate tell the user at the end."""

from collections import Counter, defaultdict

from icdp.errors import IcdpError
from icdp.progress import say, warn
from icdp.sources.intake import Outcome
from icdp.store.index import Index
from icdp.store.roles import ROLES

LEAST_ON_ROAD = 0.9
MOST_MAPS = 12
HAPPENINGS = ("added", "replaced", "unchanged", "removed", "failed")


def _failures(outcome: Outcome) -> list[str]:
    """A line for each cause, so that a missing map takes one and not a thousand."""
    names_of = defaultdict(list)
    for name, cause in outcome.failed.items():
        names_of[cause].append(name)
    lines = []
    for cause, (name, *others) in names_of.items():
        subject = f"{name} and {len(others):,} more" if others else name
        lines.append(cause if subject in cause else f"{subject}: {cause}")
    return lines


def nothing_stored(outcome: Outcome) -> IcdpError:
    lines = _failures(outcome)
    return IcdpError("\n".join(["nothing was stored:"] * (len(lines) > 1) + lines))


def summarise(index: Index, outcome: Outcome) -> None:
    describe_logs(index, outcome)
    index.warn_of_stopped_ingest()
    _warn_of_empty_roles(index)
    _describe_maps(index)


def describe_logs(index: Index, outcome: Outcome) -> None:
    for line in _failures(outcome):
        warn(f"left out {line}")
    counts = {what: len(names) for what in HAPPENINGS if (names := getattr(outcome, what))}
    say(f"{outcome.store}: " + (", ".join(f"{count:,} {what}" for what, count in counts.items()) or "finished"))
    for role in ROLES:
        logs = [entry for entry in index.logs.values() if entry.role == role]
        hours, scenarios = sum(log.seconds for log in logs) / 3600, sum(log.scenarios for log in logs)
        say(f"  {role:<5} {len(logs):>7,} logs {hours:>9,.2f} hours {scenarios:>9,} scenarios")


def _warn_of_empty_roles(index: Index) -> None:
    filled = {entry.role for entry in index.logs.values()}
    if empty := [role for role in ROLES if role not in filled]:
        warn(
            f"the store has no {' or '.join(empty)} drive. Ingest more drives, or choose their roles with --roles in a "
            "new store (official roles cannot be changed). `icdp eval --split all` scores whatever there is."
        )


def _describe_maps(index: Index) -> None:
    positions, on_road = Counter[str](), Counter[str]()
    for log in index.logs.values():
        positions[log.map_name] += log.positions
        on_road[log.map_name] += log.on_road
    shares = sorted((on_road[name] / count, name) for name, count in positions.items() if count)
    for share, name in shares[:MOST_MAPS]:
        map = index.maps[name]
        checks = f", {sum(map.checks.values())} of {len(map.checks)} format checks passed" if map.checks else ""
        say(f"  {name}: {share:.1%} of ego positions on the road, {map.speed_limits:.0%} of lanes with a limit{checks}")
    if len(shares) > MOST_MAPS:
        say(f"  and {len(shares) - MOST_MAPS:,} more maps, with at least {shares[MOST_MAPS][0]:.1%} on the road")
    if poor := [name for share, name in shares if share < LEAST_ON_ROAD]:
        maps = ", ".join(poor[:3]) + f" and {len(poor) - 3:,} more" * (len(poor) > 3)
        warn(f"the ego is often off the road on {maps}; check that the maps belong to these logs")
    for map in index.maps.values():
        for check in (check for check, holds in map.checks.items() if not holds):
            warn(f"{map.name} fails the check that {check}, so scores on it may differ from the devkit's")

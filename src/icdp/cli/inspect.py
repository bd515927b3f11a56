import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

MOST_ROWS = 25


def inspect(
    path: Annotated[Path, Argument(metavar="STORE|RUN")],
    store: Annotated[
        Path | None, Option(help="For a run: replay its candidates on this store's val drives, to check Δ_I.")
    ] = None,
    verify: Annotated[bool, Option("--verify", help="For a store: first check every byte against its hashes.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Show what a store or a run holds."""
    import icdp

    facts = icdp.inspect(path, store=store, verify=verify)
    if as_json:
        typer.echo(json.dumps(facts, indent=1))
    elif facts["kind"] == "store":
        _show_store(facts)
    else:
        _show_run(facts)


def _show_store(facts: Mapping[str, Any]) -> None:
    typer.echo(f"{facts['hours']:,.2f} hours in {facts['logs']:,} logs ({', '.join(facts['sources']) or 'empty'})")
    columns = list(facts["roles"]["train"])
    _table(["Role", *columns], ([role, *counts.values()] for role, counts in facts["roles"].items()))
    kinds = ("scenarios", "transitions")
    types = [
        [name, *(sum(r[kind] for r in roles.values()) for kind in kinds)] for name, roles in facts["types"].items()
    ]
    _table(["Type", *kinds], sorted(types, key=lambda row: -row[2]))
    maps = sorted(facts["maps"].items(), key=lambda item: item[1]["on_road"] or 0)
    _table(
        ["Map", "logs", "ego on the road", "lanes with a limit"],
        ([name, map["logs"], _percent(map["on_road"]), _percent(map["speed_limits"])] for name, map in maps),
    )
    _table(["Map", "assumption that does not hold"], ([n, check] for n, map in maps for check in map["failed_checks"]))
    _table(["Repaired or left out", "times"], facts["notes"].items())
    _table(["Skipped", "cause"], facts["skipped"].items())
    if human := facts["human"]:
        typer.echo(
            f"\nThe humans' mean return is {human['mean_return']:.1f} over {human['chunks']:,} {human['role']} chunks; "
            f"{_percent(human['collided'])} collide and {_percent(human['off_road'])} leave the road."
        )
        if human["suspect"]:
            typer.echo("Over 1 % fail, which points to a fault in the boxes, the vehicle's size or the map.")
        _table(["Reward term", "mean"], human["terms"].items())


def _show_run(facts: Mapping[str, Any]) -> None:
    typer.echo(
        f"{facts['method']}, preset {facts['preset']}, at update {facts['update']:,} of {facts['total_updates']:,}; "
        f"{sum(facts['transitions'].values()):,} transitions from {facts['logs']:,} logs"
    )
    _table(["Latest figures", "mean"], facts["latest"].items())
    _table(["Type", "transitions"], sorted(facts["transitions"].items(), key=lambda row: -row[1]))
    if audit := facts.get("audit"):
        rows = [["Number", audit["candidates"], audit["crashes"]]]
        rows += [[f"Mean Δ_{x.upper()}", audit[f"delta_{x}"], audit[f"delta_{x}_on_crashes"]] for x in "ie"]
        rows += [["Q less its siblings' mean", 0.0, audit["q_advantage_on_crashes"]]]
        _table(["Candidates on val", "all", "that crash in replay"], rows)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.2f} %"


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    formats = {int: "{:,}", float: "{:,.3f}", type(None): "–"}
    cells = [[formats.get(type(value), "{}").format(value) for value in row] for row in rows]
    if not cells:
        return
    shown = [header, *cells[:MOST_ROWS]]
    widths = [max(len(cell) for cell in column) for column in zip(*shown, strict=True)]
    aligned = [str.rjust if i and width < 24 else str.ljust for i, width in enumerate(widths)]
    lines = ["  ".join(f(cell, w) for f, cell, w in zip(aligned, row, widths, strict=True)).rstrip() for row in shown]
    more = [f"… and {len(cells) - MOST_ROWS:,} more, which --json lists"] * (len(cells) > MOST_ROWS)
    typer.echo("\n".join(["", typer.style(lines[0], bold=True), *lines[1:], *more]))

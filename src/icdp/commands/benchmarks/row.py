"""One measured figure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    case: str
    value: float
    unit: str
    baseline: float | None = None  # in the same unit
    baseline_name: str = ""  # says whether it was measured in this run or is quoted

"""A column's cells as text, numbers or times, however they were spelt."""

import pyarrow as pa
import pyarrow.compute as pc

from icdp.errors import IcdpError

_EMPTY = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none"])


def _is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def text(cells: pa.Array) -> pa.Array:
    """A list becomes its items with spaces between."""
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), " ")
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > 1000:
        raise IcdpError("a cell is over the limit of 1,000 characters")
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _EMPTY), None, cells)


def integer(cells: pa.Array) -> pa.Array:
    return (text(cells) if _is_text(cells) else cells).cast(pa.int64())


def number(cells: pa.Array) -> pa.Array:
    try:
        values = cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        values = _with_decimal_points(text(cells)).cast(pa.float64())
    if pc.any(pc.is_inf(values)).as_py():
        raise IcdpError("a value is infinite")
    return pc.if_else(pc.is_nan(values), None, values)


def _with_decimal_points(cells: pa.Array) -> pa.Array:
    """Where a cell has both a point and a comma, the later is the decimal mark of the whole column."""
    cells = pc.replace_substring_regex(pc.replace_substring(cells, "−", "-"), "[ \xa0\u202f'](\\d{3})", r"\1")
    for group, mark in (("[,]", "[.]"), ("[.]", "[,]")):
        grouped = pc.match_substring_regex(cells, rf"^-?(\d+|\d{{1,3}}({group}\d{{3}})+)({mark}\d+)?([eE][-+]?\d+)?$")
        if pc.all(grouped).as_py() and _any_match(cells, f"{group}.*{mark}"):
            return pc.replace_substring(pc.replace_substring_regex(cells, group, ""), ",", ".")
    commas = cells.filter(pc.match_substring(cells, ","))
    thousands = pc.all(pc.match_substring_regex(commas, r"^-?[1-9]\d{0,2}(,\d{3})+$")).as_py()
    if len(commas) and (_any_match(cells, "[.]") or (thousands and len(commas) < len(cells) - cells.null_count)):
        raise IcdpError(f"the comma in {commas[0].as_py()!r} may separate thousands; save numbers without separators")
    return pc.replace_substring(cells, ",", ".")


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def seconds(cells: pa.Array) -> pa.Array:
    """Numbers as they are, and dates as seconds since 1970. A date with no time zone counts as UTC."""
    if _is_text(cells) and _any_match(cells, r":|\d[-/]\d"):
        cells = pc.replace_substring(pc.utf8_upper(text(cells)), ",", ".")
        cells = pc.replace_substring_regex(cells, r"^(\d{4})/(\d\d)/", r"\1-\2-")
        zoned = _any_match(cells, ":.*[Z+-]")
        try:
            cells = cells.cast(pa.timestamp("ns", "UTC" if zoned else None))
        except pa.ArrowInvalid as error:
            cause = str(error).partition(" as a scalar")[0]
            raise IcdpError(f"{cause}; give seconds, or ISO dates like 2026-03-01T09:30:00.1Z, all alike") from error
    if pa.types.is_timestamp(cells.type) or pa.types.is_duration(cells.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    return number(cells)

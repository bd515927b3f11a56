"""Reading a whole SQLite table straight from its pages (sqlite.org/fileformat2.html).

Python's sqlite3 makes an object for every value, which for billions of boxes would be nine tenths of an ingest. Only
the plain case is handled here. On anything else, damage included, the answer is None and SQLite itself must be asked.
"""

from pathlib import Path

import numpy as np

from icdp.scene.kernels import inner, kernel

INTERIOR, LEAF = 5, 13  # the first byte of a table's page
UTF_8 = 1
FLOAT, ZERO, ONE, FIRST_STRING = 7, 8, 9, 12  # serial types; 0 is NULL, and 1 to 6 are integers


def read_pages(path: Path, root: int, places: np.ndarray, is_bytes: np.ndarray) -> np.ndarray | None:
    """[rows, 1 + columns] 8-byte words: the rowid, then for each wanted column a float or its first eight bytes.

    `places` gives the word that each column of the table goes to, or 0 if it is not wanted.
    """
    file = np.asarray(np.memmap(path, np.uint8, "r"))
    page_size = int.from_bytes(file[16:18], "big")
    if file[20] or file[59] != UTF_8 or page_size < 512 or len(file) % page_size:
        return None
    pages = file.reshape(-1, page_size)
    leaves, rows = _leaves(pages, root - 1)
    if rows < 0:
        return None
    words = np.empty((rows, len(is_bytes)), np.int64)
    return words if _read_rows(pages, leaves, places, is_bytes, words) else None


@inner
def _unsigned(page: np.ndarray, at: int, size: int) -> int:
    value = 0
    for i in range(size):
        value = value << 8 | page[np.uint64(at) + np.uint64(i)]  # unsigned, to spare the check for a negative index
    return value


@inner
def _varint(page: np.ndarray, at: int) -> tuple[int, int]:
    """The value, or −1 if it is very large or runs off the page, and where the next thing starts."""
    if at < len(page) and page[np.uint64(at)] < 128:
        return _unsigned(page, at, 1), at + 1
    value = 0
    for i in range(at, min(at + 8, len(page))):
        value = value << 7 | page[i] & 127
        if page[i] < 128:
            return value, i + 1
    return -1, len(page)


@kernel
def _leaves(pages: np.ndarray, root: int) -> tuple[np.ndarray, int]:
    """The leaves of a tree from left to right, and the number of rows in them, or −1."""
    leaves, waiting, seen = np.empty(len(pages), np.int64), [root], np.zeros(len(pages), np.bool_)
    count = rows = 0
    while waiting:
        number = waiting.pop()
        if not 0 < number < len(pages) or seen[number]:
            return leaves, -1
        seen[number], page = True, pages[number]
        cells = _unsigned(page, 3, 2)
        if 12 + 6 * cells > len(page) or (page[0] != INTERIOR and page[0] != LEAF):
            return leaves, -1
        if page[0] == LEAF:
            leaves[count], count, rows = number, count + 1, rows + cells
            continue
        waiting.append(_unsigned(page, 8, 4) - 1)
        for cell in range(cells - 1, -1, -1):
            at = _unsigned(page, 12 + 2 * cell, 2)
            waiting.append(_unsigned(page, at, 4) - 1 if at + 4 <= len(page) else -1)
    return leaves[:count], rows


@inner
def _read_rows(
    pages: np.ndarray, leaves: np.ndarray, places: np.ndarray, is_bytes: np.ndarray, words: np.ndarray
) -> bool:
    """Fill `words`, and say whether every row was plain."""
    row = 0
    for leaf in leaves:
        page = pages[leaf]
        for cell in range(_unsigned(page, 3, 2)):
            length, at = _varint(page, _unsigned(page, 8 + 2 * cell, 2))
            words[row, 0], start = _varint(page, at)
            header, at = _varint(page, start)
            end, body = start + length, start + header
            overflows = length > len(page) - 35
            if overflows or not start < body <= end <= len(page) or (row and words[row, 0] <= words[row - 1, 0]):
                return False
            for place in places:
                serial, at = _varint(page, at)
                size = _size(serial)
                if serial < 0 or body + size > end or (place and is_bytes[place] != (serial >= FIRST_STRING)):
                    return False
                if place:
                    words[row, place] = _word(page, body, serial, size)
                body += size
            if at != start + header or body != end:
                return False
            row += 1
    return True


@inner
def _size(serial: int) -> int:
    if serial >= FIRST_STRING:
        return (serial - FIRST_STRING) >> 1
    return 0 if serial > FLOAT else 8 if serial >= 6 else 6 if serial == 5 else serial


@inner
def _word(page: np.ndarray, at: int, serial: int, size: int) -> int:
    if serial == FLOAT:
        return _unsigned(page, at, 8)
    if serial >= FIRST_STRING:
        word = 0
        for i in range(8):
            word |= _unsigned(page, at + i, 1) << 8 * i if i < size else 0
        return word
    number = 0.0 if serial == ZERO else 1.0 if serial == ONE else np.nan
    if size:
        spare = 64 - 8 * size  # shifting up and down again spreads the sign
        number = _unsigned(page, at, size) << spare >> spare
    return int(np.float64(number).view(np.int64))

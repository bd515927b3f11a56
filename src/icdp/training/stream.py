"""Drawing each update's moments, from a store that may be far larger than memory and on a slow file system.

The logs are grouped into blocks that lie together on disk. Each pass shuffles the blocks and deals them into
buffers; training draws from one buffer while the next is read, in order, into the system's file cache, which all
the workers on a machine share. A store that fits is one buffer. Every draw depends only on the seed and its position.
"""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from icdp.store.reader import LogEntry
from icdp.training.corpus import Corpus

BLOCKS_PER_BUFFER = 128
MOST_REPEATS = 4  # where few transitions are selected, each is drawn this often in a pass, to give reading time
READ_BYTES = 16 << 20


class Stream:
    def __init__(self, corpus: Corpus, folder: Path, buffer_gb: float, seed: int) -> None:
        self.corpus, self.folder, self.seed = corpus, folder, seed
        # Blocks go by name, as ingest writes logs, so that the draws do not depend on where a log happens to lie.
        self._used = np.bincount(corpus.starts["log"], minlength=len(corpus.entries)) > 0
        ends = np.cumsum([entry.size for entry in corpus.entries] * self._used)
        self._block_of_log = np.unique(ends // (buffer_gb * 1e9 / BLOCKS_PER_BUFFER), return_inverse=True)[1]
        self._buffers = int(min(np.ceil(ends[-1] / (buffer_gb * 1e9)), self._block_of_log[-1] + 1))
        self._block_of_run = self._block_of_log[corpus.starts["log"]]
        held = 10 * sum(entry.seconds for entry in corpus.entries)  # about as many as the logs' transitions
        self._pass_length = int(np.clip(held, len(corpus), MOST_REPEATS * len(corpus)))
        self._pass = self._buffer = -1

    def draw(self, position: int, count: int, random: np.random.Generator) -> np.ndarray:
        """`count` moments, when `position` have been drawn before."""
        number, within = divmod(position, self._pass_length) if self._buffers > 1 else (0, 0)
        if number != self._pass:
            self._pass, self._buffer, self._ends = number, -1, self._deal(number)[1]
        if (buffer := int(np.searchsorted(self._ends, within / self._pass_length, side="right"))) != self._buffer:
            self._buffer, (self._runs, self._cumulative) = buffer, self._open(number, buffer)
        chosen = self._runs[np.searchsorted(self._cumulative, random.random(count), side="right")]
        return self.corpus.moments_in(chosen, random.integers(self.corpus.counts[chosen]))

    def _deal(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """One pass: the buffer of each block, and the share of the pass by which each buffer ends."""
        buffer_of_block = np.random.default_rng([self.seed, 2, number]).permutation(self._block_of_log[-1] + 1)
        buffer_of_block %= self._buffers
        ends = np.cumsum(np.bincount(buffer_of_block[self._block_of_run], self.corpus.weights, self._buffers))
        return buffer_of_block, ends / ends[-1]

    def _open(self, number: int, buffer: int) -> tuple[np.ndarray, np.ndarray]:
        following = [divmod(number * self._buffers + buffer + 1, self._buffers)] if self._buffers > 1 else []
        wanted = [entry for place in [(number, buffer), *following] for entry in self._logs_in(*place)]
        threading.Thread(target=read_ahead, args=(self.folder, wanted), daemon=True).start()
        runs = np.flatnonzero(self._deal(number)[0][self._block_of_run] == buffer)
        cumulative = np.cumsum(self.corpus.weights[runs])
        return runs, cumulative / cumulative[-1]

    def _logs_in(self, number: int, buffer: int) -> list[LogEntry]:
        rows = np.flatnonzero(self._used & (self._deal(number)[0][self._block_of_log] == buffer))
        return sorted((self.corpus.entries[row] for row in rows), key=lambda entry: (entry.file, entry.offset))


def read_ahead(folder: Path, entries: Sequence[LogEntry]) -> None:
    """Read the records and throw them away. Advice to the kernel would do, but network file systems ignore it."""
    scratch = memoryview(bytearray(READ_BYTES))
    for entry in entries:
        with (folder / entry.file).open("rb", buffering=0) as file:
            file.seek(entry.offset)
            for done in range(0, entry.size, READ_BYTES):
                file.readinto(scratch[: entry.size - done])

"""The workers that `torchrun` starts, or this process alone, and stopping them all at the same update."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from icdp.errors import IcdpError

PATIENCE = timedelta(hours=1)  # the first worker may be listing a large store, or compiling


class Team:
    def __init__(self) -> None:
        self.rank, self.size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        self.leads, self.signalled = self.rank == 0, False

    def add(self, tensor: Tensor) -> None:
        """Replace a tensor by its sum over all workers."""
        if self.size > 1:
            dist.all_reduce(tensor)

    def must_stop(self) -> bool:
        """Whether any worker was told to stop. The hosts agree on it without waiting for their GPUs."""
        votes = torch.tensor(int(self.signalled))
        self.add(votes)
        return bool(votes)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others enter once the first worker has left, and share its error if it has one."""
        failure: list[Any] = [None]
        if not self.leads:
            dist.broadcast_object_list(failure, device=torch.device("cpu"))
            if failure[0]:
                raise IcdpError(failure[0])
        try:
            yield
        except (IcdpError, OSError) as error:
            failure[0] = str(error)
            raise
        finally:
            if self.leads and self.size > 1:
                dist.broadcast_object_list(failure, device=torch.device("cpu"))

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C only ask to stop, so that the update in hand is finished and saved.

        A second Ctrl-C stops a lone worker at once. In a team it may be torchrun passing on the first.
        """

        def note(number: int, frame: object) -> None:
            if self.signalled and number == signal.SIGINT and self.size == 1:
                raise KeyboardInterrupt
            self.signalled = True

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        usual = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    joining = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized()
    if joining:
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Team()
    finally:
        if joining:
            dist.destroy_process_group()

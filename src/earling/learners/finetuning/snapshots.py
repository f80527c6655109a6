"""Training's state on disk, from which a stopped run goes on as if it had not stopped."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import torch
from safetensors.torch import save_file

from earling.core.progress import notice
from earling.core.storage import atomic
from earling.learners.loop import State

EVERY_SECONDS = 60
MOST_SHARE = 0.02  # of the time, for a large model or a slow disk


@dataclass
class Snapshots:
    file: Path
    _due: float = field(default_factory=lambda: time.monotonic() + EVERY_SECONDS)

    def restore(self, state: State) -> None:
        if not self.file.exists():
            return
        try:
            with safetensors.safe_open(self.file, "pt") as stored, torch.no_grad():
                for number, tensor in enumerate(state.tensors):
                    tensor.copy_(stored.get_tensor(str(number)))
                state.step = int(stored.metadata()["step"])
        except safetensors.SafetensorError:  # raised on opening, before any weight has changed
            notice(f"{self.file} is damaged, so its training starts again")

    def keep(self, state: State) -> None:
        """If one is due."""
        if (started := time.monotonic()) < self._due:
            return
        tensors = {str(number): tensor.detach() for number, tensor in enumerate(state.tensors)}
        with atomic(self.file) as scratch:
            try:
                save_file(tensors, scratch, {"step": str(state.step)})
            except safetensors.SafetensorError as error:
                raise OSError(f"Cannot write {self.file}: {error}") from error
        self._due = started + max(EVERY_SECONDS, (time.monotonic() - started) / MOST_SHARE)

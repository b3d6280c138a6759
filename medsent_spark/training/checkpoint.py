"""The state of a training run between epochs, as one safetensors file."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

History = list[dict[str, float]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path | None  # None keeps no checkpoint
    fingerprint: str  # of the data and the recipe: another run's checkpoint is not resumed
    networks: Mapping[str, torch.nn.Module]
    optimizer: torch.optim.Optimizer

    def save(self, history: History) -> None:
        if self.path is None:
            return
        states = {name: network.state_dict() for name, network in self.networks.items()}
        states |= {str(number): state for number, state in self.optimizer.state_dict()["state"].items()}
        tensors = {
            f"{owner}/{name}": tensor.to("cpu", copy=True)
            for owner, state in states.items()
            for name, tensor in state.items()
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        save_file(tensors, partial, {"fingerprint": self.fingerprint, "history": json.dumps(history)})
        partial.replace(self.path)

    def restore(self) -> History:
        """Load this run's saved state, if there is one, and return the epochs it has done."""
        if self.path is None or not self.path.exists():
            return []
        states: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        with safe_open(self.path, "pt") as file:
            notes = file.metadata()
            if notes["fingerprint"] != self.fingerprint:
                return []
            for key in file.keys():  # noqa: SIM118  (not a mapping)
                owner, name = key.split("/")
                states[owner][name] = file.get_tensor(key).clone()
        for name, network in self.networks.items():
            network.load_state_dict(states.pop(name))
        moments = {int(number): state for number, state in states.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        return json.loads(notes["history"])

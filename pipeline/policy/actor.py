"""The decoder as seen from the host: turns in, picks out, with a memory for each row and seat."""

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.constraints import Refine
from pipeline.actions.observations import Turn
from pipeline.actions.picks import count_picks
from pipeline.errors import EmptyMaskError, EnvironmentFault
from pipeline.policy.decisions import Decision
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Memory


class Actor:
    """`turn` always holds just the `rows` that it is passed with. `name` is the environment's, for messages."""

    def __init__(self, decoder: Decoder, size: int, seats: int, name: str) -> None:
        self.decoder, self.name = decoder, name
        self.steps = 0
        network = decoder.network
        self.state: Tensor | None = None
        if network.recurrence is not None:
            self.state = torch.zeros(size, seats, network.settings.hidden, device=network.device)

    @torch.no_grad()
    def decide(
        self, turn: Turn, rows: np.ndarray, generator: torch.Generator | None, refine: Refine | None = None
    ) -> tuple[np.ndarray, Decision]:
        """The picks on the host, and the whole decision on the device."""
        self._require_finite(turn)
        device = self._upload(turn)
        decision = self.decoder.decide(device.observation, device.offer, generator, self.memory(turn, rows), refine)
        if self.state is not None and decision.state is not None:
            self.state[rows, turn.seat] = decision.state
        picks = decision.picks.cpu().numpy()
        short = count_picks(picks) < self.decoder.network.actions.min_picks
        if short.any():
            raise EmptyMaskError(
                f"{self.name}: a pick is required but none is legal (row {rows[short.argmax()]}, "
                f"step {self.steps}). `maskwright check` looks for such states"
            )
        self.steps += 1
        return picks, decision

    @torch.no_grad()
    def value(self, turn: Turn, rows: np.ndarray) -> Tensor:
        """The critic's value for the seat to act, in a truncated row as if the episode went on. Leaves the memory."""
        device, network = self._upload(turn), self.decoder.network
        scene, _ = self.decoder.stage(device.observation, device.offer.continued())
        return network.critic(scene, network(scene, self.memory(turn, rows)).context)

    @torch.no_grad()
    def probabilities(self, turn: Turn, rows: np.ndarray) -> np.ndarray:
        """[n, T]: the chance that the first pick is of each type. Leaves the memory as it is."""
        device = self._upload(turn)
        return self.decoder.opening(device.observation, device.offer, self.memory(turn, rows))[1].sum(1).cpu().numpy()

    def memory(self, turn: Turn, rows: np.ndarray) -> Memory | None:
        return None if self.state is None else Memory(self.state[rows, turn.seat])

    def forget(self, rows: np.ndarray) -> None:
        if self.state is not None:
            self.state[rows] = 0

    def _upload(self, turn: Turn) -> Turn:
        device = self.decoder.network.device
        return turn.map(lambda array: torch.as_tensor(array, device=device))

    def _require_finite(self, turn: Turn) -> None:
        observation = turn.observation
        for part, values in observation.arrays():
            if values.dtype.kind != "f" or np.isfinite(values).all():
                continue
            if part == "points" and np.isfinite(values[turn.offer.continued().legal.any(2)]).all():
                continue
            if part == "features":
                fields = self.decoder.network.observations.split(values)
                part = next(name for name, field in fields.items() if not np.isfinite(field).all())
            raise EnvironmentFault(f"{self.name}: NaN or infinity in observation field {part!r} at step {self.steps}")

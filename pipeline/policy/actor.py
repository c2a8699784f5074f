"""The policy as an environment's loop sees it: NumPy time steps in, picks out."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.constraints import Refine
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import count_picks
from pipeline.errors import EmptyMaskError, EnvironmentFault
from pipeline.policy.cuda.graphs import DecisionGraphs
from pipeline.policy.cuda.upload import upload
from pipeline.policy.decisions import Decision
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState


class Actor:
    """Runs a decoder on `size` environments, and keeps a recurrent policy's hidden `state`, [size, seats, H].

    A `timestep` holds just the `rows` that it is passed with. Only `decide` advances the hidden state.
    `name` is the environment's, for messages.
    """

    def __init__(self, decoder: Decoder, size: int, seats: int, name: str) -> None:
        self.decoder = decoder
        self.name = name
        self.steps = 0
        self._graphs = DecisionGraphs(decoder)
        network = decoder.network
        self.state: Tensor | None = None
        if network.recurrence is not None:
            self.state = torch.zeros(size, seats, network.settings.hidden, device=network.device)

    @torch.no_grad()
    def decide(
        self, timestep: TimeStep, rows: np.ndarray, generator: torch.Generator | None, refine: Refine | None = None
    ) -> tuple[np.ndarray, Decision]:
        """Sample or, with no generator, choose greedily. Returns the picks on the host, and the whole decision."""
        self._require_finite(timestep)
        decision = None
        if refine is None and self.decoder.network.device.type == "cuda" and DecisionGraphs.serve(self.decoder):
            decision = self._graphs.decide(timestep, generator)
        if decision is None:
            on_device = self._upload(timestep)
            rnn_state = self.memory(timestep, rows)
            decision = self.decoder.decide(on_device.observation, on_device.action_mask, generator, rnn_state, refine)
        if self.state is not None and decision.state is not None:
            self.state[self._index(rows), self._index(timestep.seat)] = decision.state
        picks = decision.picks.cpu().numpy()  # the step's one wait for a GPU
        short = count_picks(picks) < self.decoder.network.actions.min_picks
        if short.any():
            raise EmptyMaskError(
                f"{self.name}: a pick is required but none is legal (row {rows[short.argmax()]}, "
                f"step {self.steps}). `maskwright check` looks for such states"
            )
        self.steps += 1
        return picks, decision

    @torch.no_grad()
    def value(self, timestep: TimeStep, rows: np.ndarray) -> Tensor:
        """[n]: the critic's value for the seat to act. A truncated row is valued as if the episode went on."""
        network = self.decoder.network
        on_device = self._upload(timestep)
        inputs, _ = self.decoder.preprocess(on_device.observation, on_device.action_mask.continued())
        return network.critic(inputs, network(inputs, self.memory(timestep, rows)).context)

    @torch.no_grad()
    def logits_and_values(self, timestep: TimeStep) -> tuple[np.ndarray, np.ndarray]:
        """[n, T] and [n], from one pass of a feed-forward policy without points. Illegal actions' logits are noise."""
        network = self.decoder.network
        on_device = self._upload(timestep)
        inputs, _ = self.decoder.preprocess(on_device.observation, on_device.action_mask)
        encoded = network(inputs)
        assert encoded.logits is not None, "a policy that scores points has no flat logits"
        return encoded.logits.cpu().double().numpy(), network.critic(inputs, encoded.context).cpu().double().numpy()

    @torch.no_grad()
    def probabilities(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        """[n, T]: the probability that the first pick is of each type."""
        on_device = self._upload(timestep)
        rnn_state = self.memory(timestep, rows)
        _, pairs = self.decoder.first_pick_probs(on_device.observation, on_device.action_mask, rnn_state)
        return pairs.sum(1).cpu().numpy()

    def memory(self, timestep: TimeStep, rows: np.ndarray) -> RNNState | None:
        """The hidden state of the seat to act in each row. None unless the policy is recurrent."""
        return None if self.state is None else RNNState(self.state[self._index(rows), self._index(timestep.seat)])

    def reset_state(self, rows: np.ndarray) -> None:
        """Zero the hidden state of these rows, for new episodes."""
        if self.state is not None:
            self.state.index_fill_(0, self._index(rows), 0)

    def _upload(self, timestep: TimeStep) -> TimeStep:
        device = self.decoder.network.device
        if device.type == "cuda":
            return upload(timestep, device)
        return timestep.map(partial(torch.as_tensor, device=device))

    def _index(self, numbers: np.ndarray) -> Tensor:
        """Indexing a GPU's tensor with an array would make the host wait."""
        return torch.from_numpy(np.array(numbers, np.int64)).to(self.decoder.network.device, non_blocking=True)

    def _require_finite(self, timestep: TimeStep) -> None:
        observation = timestep.observation
        for part, values in observation.arrays():
            if values.dtype.kind != "f" or np.isfinite(values).all():
                continue
            if part == "points" and np.isfinite(values[timestep.present_points()]).all():
                continue
            if part == "features":
                fields = self.decoder.network.observations.split(values)
                part = next(name for name, field in fields.items() if not np.isfinite(field).all())
            raise EnvironmentFault(f"{self.name}: NaN or infinity in observation field {part!r} at step {self.steps}")

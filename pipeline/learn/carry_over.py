"""Decisions that are still open when a rollout ends, kept until their seat comes round again.

Leaving them out would not be a random loss. With many agents they are most of a rollout, and the last decision of an
agent that leaves a long game early is nearly always one of them.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.learn.gae import BEFORE, Timeline, Transitions, extend_transitions
from pipeline.learn.rollout import Samples, chunks
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState
from pipeline.records import Record


@dataclass(frozen=True)
class OpenDecisions(Record):
    """N decisions, with `samples` on the device. The other fields are on the host, and as in `Transitions`."""

    samples: Samples
    row: np.ndarray
    seat: np.ndarray
    earned: np.ndarray
    discount: np.ndarray

    def where(self, chosen: np.ndarray) -> "OpenDecisions":
        """The decisions at which `chosen`, bool [N], is true."""
        index = np.flatnonzero(chosen)
        samples = self.samples.take(torch.as_tensor(index, device=self.samples.log_prob.device))
        return OpenDecisions(samples, self.row[index], self.seat[index], self.earned[index], self.discount[index])


class CarryOver:
    """Holds open decisions from one rollout to a later one. For each timeline, call `settle` and then `hold`."""

    def __init__(self, decoder: Decoder, settings: PPOSettings) -> None:
        self.decoder = decoder
        self.gamma = float(settings.gamma)
        self.gae_lambda = float(settings.gae_lambda)
        self.open: OpenDecisions | None = None

    def settle(self, timeline: Timeline, advantages: np.ndarray, ended: np.ndarray) -> Samples | None:
        """The held decisions that `timeline` completes. `ended`, bool [B], marks the rows where an episode ended."""
        if self.open is None:
            return None
        held = self.open
        complete = self._extend(held, np.full(len(held.row), BEFORE), timeline, advantages)
        self._keep(held, ~complete & ~ended[held.row])
        return self._rescore(held.where(complete)) if complete.any() else None

    def hold(
        self, samples: Samples, step: np.ndarray, row: np.ndarray, timeline: Timeline, advantages: np.ndarray
    ) -> None:
        """Keep the open decisions of `timeline`, which were made at these steps and rows."""
        samples = Samples(samples.actions, samples.log_prob, state=samples.state)
        fresh = OpenDecisions(samples, row, timeline.seat[step, row], np.zeros(len(row)), np.ones(len(row)))
        self._extend(fresh, step, timeline, advantages)
        self.open = fresh if self.open is None else OpenDecisions.concat([self.open, fresh])

    def drop(self, rows: np.ndarray) -> None:
        """Forget the decisions of these rows, whose episodes were given up."""
        if self.open is not None:
            self._keep(self.open, ~np.isin(self.open.row, rows))

    def state_dict(self) -> dict[str, Tensor]:
        """The open decisions as named tensors, for a checkpoint."""
        arrays = () if self.open is None else self.open.arrays()
        return {name: torch.as_tensor(array).cpu() for name, array in arrays}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Undoes `state_dict`."""
        device = self.decoder.network.device
        arrays = {
            name: each.to(device) if name.startswith("samples.") else each.numpy() for name, each in state.items()
        }
        self.open = _from_arrays(OpenDecisions, arrays) if arrays else None

    def _keep(self, held: OpenDecisions, chosen: np.ndarray) -> None:
        self.open = held.where(chosen) if chosen.any() else None

    def _extend(self, held: OpenDecisions, step: np.ndarray, timeline: Timeline, advantages: np.ndarray) -> np.ndarray:
        transitions = Transitions(step, held.row, held.seat, held.earned, held.discount)
        return extend_transitions(transitions, timeline, advantages, self.gamma, self.gae_lambda)

    def _rescore(self, complete: OpenDecisions) -> Samples:
        """The decisions as today's network scores them, so that their ratios start at 1 too.

        That an earlier policy sampled them goes into an importance weight, truncated at 1 as in V-trace.
        """
        samples = complete.samples
        network = self.decoder.network
        log_probs = []
        values = []
        for part in chunks(len(complete.row)):
            batch = samples.take(part)
            encoded = network(batch.actions.inputs, None if batch.state is None else RNNState(batch.state))
            log_probs.append(self.decoder.evaluate_actions(batch.actions, encoded).log_prob)
            values.append(network.critic(batch.actions.inputs, encoded.context))
        log_prob = torch.cat(log_probs)
        value = torch.cat(values)
        returns = torch.as_tensor(complete.earned, dtype=torch.float32, device=value.device)
        weight = (log_prob - samples.log_prob).exp().clamp_max(1)
        return replace(
            samples, log_prob=log_prob, values=value, advantages=returns - value, returns=returns, weight=weight
        )


def _from_arrays(kind: Any, arrays: dict[str, Any], prefix: str = "") -> Any:
    """Undoes `Record.arrays`."""
    values = {}
    for entry in fields(kind):
        name = prefix + entry.name
        nested = isinstance(entry.type, type) and issubclass(entry.type, Record)
        values[entry.name] = _from_arrays(entry.type, arrays, f"{name}.") if nested else arrays.get(name)
    return kind(**values)

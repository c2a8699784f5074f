"""Where actions merge no copy is exact, so their rows are fitted to the old policy on recorded states."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.migration import NO_SUCCESSOR, Migration
from pipeline.actions.observations import TimeStep
from pipeline.migrate.steps import convert_timestep
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState
from pipeline.records import Array, Record

OPTIMISER_STEPS = 400
BATCH = 512
LEARNING_RATE = 0.03


@dataclass(frozen=True)
class States(Record):
    """The same N states in both layouts, and the `table` [N, old size] that maps their actions."""

    old: TimeStep
    new: TimeStep
    table: Array

    @classmethod
    def of(cls, migration: Migration, timestep: TimeStep) -> "States":
        """From states in the old layout, as tensors."""
        table = migration.table(timestep)
        return cls(timestep, convert_timestep(migration, table, timestep), table).map(torch.from_numpy)

    def allowing(self, actions: tuple[int, ...]) -> Tensor:
        """bool [N]: the states in which one of these new actions is legal."""
        return self.new.action_mask.legal[:, :, list(actions)].flatten(1).any(1)


def distil(old: Decoder, new: Decoder, merged: tuple[int, ...], states: States) -> None:
    """Trains the merged actions' own rows and nothing else, so every moved row stays an exact copy."""
    states = states.take(states.allowing(merged))
    if not len(states.table):
        return
    parameters = dict(new.network.named_parameters())
    frozen = {}
    shared = new.network.items.count if new.network.items else 0  # items have no rows of their own
    for name, (first, per_action) in new.network.action_rows().items():
        frozen[name] = torch.ones(len(parameters[name]), dtype=torch.bool)
        frozen[name][first:].view(-1, per_action)[[index - shared for index in merged]] = False
    optimizer = torch.optim.Adam([parameters[name] for name in frozen], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, OPTIMISER_STEPS)
    generator = torch.Generator().manual_seed(0)
    for _ in range(OPTIMISER_STEPS):
        batch = states.take(torch.randint(len(states.table), (BATCH,), generator=generator))
        optimizer.zero_grad()
        _compare(old, new, batch)[0].mean().backward(inputs=[parameters[name] for name in frozen])
        for name, rows in frozen.items():
            if (grad := parameters[name].grad) is not None:
                grad[rows] = 0
        optimizer.step()
        schedule.step()


@torch.no_grad()
def fidelity(old: Decoder, new: Decoder, merged: tuple[int, ...], states: States) -> dict[str, float]:
    """Over states with a real choice: how often the likeliest first pick agrees, and the KL from the old policy."""
    parts = [_compare(old, new, states.take(rows)) for rows in torch.arange(len(states.table)).split(BATCH)]
    divergence, agrees = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
    has_choice = (states.new.action_mask.legal.flatten(1).sum(1) + new.network.actions.has_stop > 1).numpy()
    metrics: dict[str, float] = {}
    for prefix, chosen in (("", has_choice), ("merged_", has_choice & states.allowing(merged).numpy())):
        if chosen.any():
            metrics |= {
                f"{prefix}states": int(chosen.sum()),
                f"{prefix}agreement": float(np.mean(agrees[chosen])),
                f"{prefix}kl": max(0.0, float(np.mean(divergence[chosen]))),
            }
    return metrics


def _compare(old: Decoder, new: Decoder, states: States) -> tuple[Tensor, Tensor]:
    """For each state, KL(old || new) over first picks in the new layout, and whether the likeliest agrees."""
    stop, pairs = _first_pick_probs(new, states.new)
    probs = torch.cat([stop[:, None], pairs.flatten(1)], 1)
    with torch.no_grad():
        old_stop, old_pairs = _first_pick_probs(old, states.old)
        # Each old option's place among the new ones. Dropped actions go to STOP's, with no weight.
        kept = (states.table != NO_SUCCESSOR)[:, None]
        types = pairs.shape[2]
        place = (1 + torch.arange(old_pairs.shape[1])[:, None] * types + states.table[:, None]) * kept
        place = torch.nn.functional.pad(place.flatten(1), (1, 0))
        old_probs = torch.cat([old_stop[:, None], (old_pairs * kept).flatten(1)], 1)
        target = torch.zeros_like(probs).scatter_add(1, place, old_probs)
    divergence = (torch.xlogy(target, target) - target * probs.clamp_min(1e-30).log()).sum(1)
    return divergence, place.gather(1, old_probs.argmax(1, keepdim=True))[:, 0] == probs.argmax(1)


def _first_pick_probs(decoder: Decoder, timestep: TimeStep) -> tuple[Tensor, Tensor]:
    settings = decoder.network.settings
    rnn_state = RNNState(torch.zeros(len(timestep.seat), settings.hidden)) if settings.recurrent else None
    return decoder.first_pick_probs(timestep.observation, timestep.action_mask, rnn_state)

"""Auxiliary losses: the one way in which a term is added to PPO's objective."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from pipeline.errors import InputError
from pipeline.learn.rollout import Rollout, Samples
from pipeline.policy.decisions import Scores
from pipeline.settings import require

PPO_METRICS = frozenset(
    "loss policy_loss value_loss entropy approx_kl clip_fraction anchor_kl rehearsal_kl hindsight_loss "
    "explained_variance picks_per_step illegal_actions episode_score steps_per_second validation_score step".split()
)
"""The names that training logs by itself."""


class LossTerm(NamedTuple):
    """A scalar to add to the loss, and another to log in its place, such as the same one before its coefficient."""

    loss: Tensor
    logged: Tensor


class AuxiliaryLoss(Protocol):
    """A term added to PPO's loss, and logged under `name`.

    One that is a `torch.nn.Module` moves to the device, and its parameters are trained with the policy's.
    No auxiliary loss is called while the critic warms up, since the actor is then frozen.
    """

    name: str

    def prepare(self, rollout: Rollout, progress: float) -> None:
        """Called before each update's first minibatch, with gradients off. `progress` runs from 0 to 1."""

    def __call__(self, minibatch: Samples, scores: Scores) -> Tensor | LossTerm | None:
        """The scalar to add for this minibatch, with its coefficient applied. None adds nothing."""


def loss_terms(losses: Sequence[AuxiliaryLoss], minibatch: Samples, scores: Scores) -> Iterator[tuple[str, LossTerm]]:
    """The name and term of each loss that has one for this minibatch."""
    for loss in losses:
        returned = loss(minibatch, scores)
        if returned is None:
            continue
        term = returned if isinstance(returned, LossTerm) else LossTerm(returned, returned)
        for value in term:
            if not (isinstance(value, Tensor) and value.ndim == 0):
                found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
                raise InputError(f"the auxiliary loss {loss.name} must return a scalar tensor, got {found}")
        yield loss.name, term


def require_auxiliary_losses(losses: Sequence[AuxiliaryLoss]) -> None:
    """Refuse a user's losses now, if they would fail in the first update or overwrite another metric."""
    taken = set(PPO_METRICS)
    for loss in losses:
        require(
            not isinstance(loss, type), f"auxiliary_losses takes instances: write {getattr(loss, '__name__', '')}()"
        )
        complete = isinstance(getattr(loss, "name", None), str) and hasattr(loss, "prepare") and callable(loss)
        require(
            complete,
            f"the auxiliary loss {type(loss).__name__} needs a `name`, `prepare(rollout, progress)` "
            "and `__call__(minibatch, scores)`",
        )
        require(loss.name not in taken, f"an auxiliary loss cannot be called {loss.name}: another metric has that name")
        taken.add(loss.name)

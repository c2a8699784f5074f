"""Writes the converted copy of each kind of stored file. The original is only read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pipeline.actions.migration import Migration
from pipeline.data.checkpoints import read_checkpoint, write_checkpoint
from pipeline.data.headers import Header
from pipeline.data.policies import NETWORK, SavedPolicy, policy_of_checkpoint
from pipeline.data.trajectories import Steps, Trajectories
from pipeline.envs.contract import Environment, Unsupported
from pipeline.envs.loading import load_environment
from pipeline.errors import InputError
from pipeline.evaluation.players import PolicyPlayer
from pipeline.evaluation.seeds import Stream, stream, training_seeds
from pipeline.learn.demonstrations import record_episodes, recording_size
from pipeline.learn.optimizer import MOMENTS, parameter_groups
from pipeline.migrate.distil import States, distil, fidelity
from pipeline.migrate.steps import convert_steps
from pipeline.migrate.weights import RowMap
from pipeline.policy.network import Network
from pipeline.settings import require

MOST_STATES = 60_000
MOST_STATE_BYTES = 2**27
HELD_OUT_EVERY = 4
"""Every fourth episode is kept from distillation, to measure it."""


def migrate_trajectories(source: Path, target: Path, environment: Environment, migration: Migration) -> int:
    """Convert a trajectory set. Returns the number of steps, each of which was found legal under its new mask."""
    stored = Trajectories.open(source)

    def shards() -> Iterator[Steps]:
        for shard in stored:
            converted = convert_steps(migration, shard)
            converted.require_legal(environment.spec.actions)
            yield converted

    contents = stored.contents
    return Trajectories.write(target, Header.of(environment), contents.source, contents.seeds, shards()).contents.steps


def migrate_policy(
    source: Path, target: Path, environment: Environment, migration: Migration, states: Path | None
) -> dict[str, float]:
    """Convert a saved policy. Returns the fidelity on held-out states, or nothing if the copy is exact."""
    old = SavedPolicy.load(source)
    converter = _Converter(old, environment, migration, states)
    new = converter.convert(old.network.state_dict())
    metrics = converter.fidelity(new)
    codec = environment.codec.to_json() if environment.codec else None
    training = {key: value for key, value in old.training.items() if key != "best_episode"}
    training |= {"migration": {"from": migration.old.fingerprint, **metrics}}
    replace(new, codec=codec, training=training).save(target)
    return metrics


def migrate_checkpoint(
    source: Path, target: Path, environment: Environment, migration: Migration, states: Path | None
) -> dict[str, float]:
    """Convert every network in a checkpoint. Adam's moments follow their rows. Episodes under way are dropped."""
    header, content = read_checkpoint(source)
    require("ppo" in content, f"{source} is a checkpoint of cloning: migrate its trajectories, and clone those")
    learner = content["ppo"]
    old = policy_of_checkpoint(header, content, source)
    network = old.network
    converter = _Converter(old, environment, migration, states)

    def converted(weights: dict[str, Tensor] | None) -> dict[str, Tensor] | None:
        return None if weights is None else converter.convert(weights).network.state_dict()

    new = converter.convert(network.state_dict())
    content["state_dict"] |= new.network.state_dict(prefix=NETWORK)
    content["training"]["best_weights"] = converted(content["training"]["best_weights"])
    learner["league"]["pool"] = [converted(weights) for weights in learner["league"]["pool"]]
    if ladder := content.get("ladder"):
        ladder["kept"] = {index: converted(weights) for index, weights in ladder["kept"].items()}
    learner |= {"clone": converted(learner["clone"]), "episodes": None, "best_episode": "null"}
    names = [name for group in parameter_groups(network) for name in group]
    for index, moments in content["optimizer_states"][0]["state"].items():
        if index < len(names):
            moments |= {key: converter.rows.move(network, names[index], moments[key]) for key in MOMENTS}
    content["header"] |= new.header.to_json("checkpoint")
    write_checkpoint(target, content)
    return converter.fidelity(new)


class _Converter:
    """Carries networks of one shape into the new layout, and distils the actions that merge."""

    def __init__(self, old: SavedPolicy, environment: Environment, migration: Migration, states: Path | None) -> None:
        self.old = old
        self.environment = environment
        self.migration = migration
        self.stored_states = states
        self.rows = RowMap.of(migration)
        if items := old.network.items:
            require(
                self.rows.origins[: items.count] == tuple((index,) for index in range(items.count))
                and all(index >= items.count for origin in self.rows.origins[items.count :] for index in origin),
                f"this policy reads {items}. Those actions can be renamed, but only the further ones can move",
            )
        actions = replace(old.header.spec.actions, layout=migration.new)
        if board := old.network.board:
            require(
                self.rows.origins[: board.placed] == tuple((index,) for index in range(board.placed))
                and replace(board, actions=migration.new.size).placement == board.placement,
                f"this policy reads {board}. Actions on the board can be renamed, but neither moved nor added",
            )
        if actions.per_segment:
            actions = environment.spec.actions
        self.header = replace(Header.of(environment), spec=replace(environment.spec, actions=actions))

    def convert(self, weights: dict[str, Tensor]) -> SavedPolicy:
        """The new policy for `weights`, which are those of the old network or of another of its shape."""
        old = self._build(self.old.header, weights)
        new = self._build(self.header, self.rows.move_all(self.old.network, weights))
        if self.rows.merged:
            distil(old.decoder(), new.decoder(), self.rows.merged, self._states[0])
        return new

    def fidelity(self, new: SavedPolicy) -> dict[str, float]:
        """How closely `new` follows the old policy on held-out states. Empty if no actions merge."""
        if not self.rows.merged:
            return {}
        return fidelity(self.old.decoder(), new.decoder(), self.rows.merged, self._states[1])

    def _build(self, header: Header, weights: dict[str, Any]) -> SavedPolicy:
        network = Network.seeded(header.spec.observations, header.spec.actions, self.old.network.settings, seed=0)
        network.load_state_dict(weights)
        return SavedPolicy(header, network, self.old.multi_action)

    @cached_property
    def _states(self) -> tuple[States, States]:
        """For training, and held out."""
        parts = []
        count = 0
        size = 0
        for shard in self._shards():
            parts.append(shard.take(~shard.final))
            count += len(shard.final)
            size += sum(array.nbytes for _, array in shard.arrays())
            if count >= MOST_STATES or size >= MOST_STATE_BYTES:
                break
        steps = Steps.concat(parts)
        held_out = steps.episode % HELD_OUT_EVERY == 0
        require(not held_out.all(), "distillation needs the states of two episodes or more")
        fitted, measured = (States.of(self.migration, steps.timestep.take(rows)) for rows in (~held_out, held_out))
        return fitted, measured

    def _shards(self) -> Iterator[Steps]:
        if self.stored_states is not None:
            stored = Trajectories.open(self.stored_states)
            stored.header.require_fit(self.old.header.spec, self.stored_states)
            yield from stored
            return
        earlier = self._earlier_environment()
        decoder = self.old.decoder()
        with earlier.make(recording_size(earlier, MOST_STATES)) as env:
            player = PolicyPlayer(env, decoder, torch.Generator().manual_seed(0))
            yield from record_episodes(env, player, training_seeds(stream(0, Stream.DEMONSTRATIONS), MOST_STATES))

    def _earlier_environment(self) -> Environment:
        with suppress(Unsupported):
            return self.environment.under(self.migration.old)
        try:
            earlier = load_environment(self.old.header.env)
        except InputError as error:
            cause = str(error)
        else:
            if earlier.spec.actions.layout.names == self.migration.old.names:
                return earlier
            cause = "the stored environment has other actions now"
        raise InputError(
            f"actions merge, so the policy must be distilled, but the old layout can no longer be played ({cause}). "
            "Give states=PATH, a trajectory set that was recorded under it"
        )

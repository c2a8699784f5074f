"""Tree search as a player. It searches all its games side by side, with one pass of the network a simulation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import POINT, TYPE
from pipeline.envs.contract import SEED_LIMIT, BatchEnv
from pipeline.evaluation.players import Player, no_picks
from pipeline.search.simulator import Simulator
from pipeline.search.tree import Node, Tree

NODES_AT_ONCE = 200_000
"""Each node holds a copy of the game, so with many simulations fewer games are searched side by side."""

Guide = Callable[[TimeStep], tuple[np.ndarray, np.ndarray]]
"""From n positions to the logits of their moves, [n, T], and their values for the seat to act, [n]."""


def no_guide(timestep: TimeStep) -> tuple[np.ndarray, np.ndarray]:
    """Knows nothing: every move is as likely, and every position is even."""
    return np.zeros(timestep.action_mask.legal[:, 0].shape), np.zeros(len(timestep.seat))


class TreeSearch:
    """Chooses moves by `simulations` simulations each. With `sample` it adds Gumbel noise, and so varies its play.

    Between two seats with perfect information it grows a tree, and takes one's gain for the other's loss.
    In any other game a simulation redraws what is hidden, plays one move, lets the guide play the other seats,
    and values the searcher's next turn.
    """

    def __init__(
        self, simulator: Simulator, guide: Guide, simulations: int, rng: np.random.Generator, *, sample: bool
    ) -> None:
        self.simulator = simulator
        self.guide = guide
        self.simulations = simulations
        self.rng = rng
        self.sample = sample
        self.grows_tree = not simulator.hidden and len(simulator.batch.spec.seats) == 2

    def choose(self, states: Sequence[Any]) -> list[int]:
        """The action for the seat to act in each state."""
        size = min(self.simulator.size, max(1, NODES_AT_ONCE // self.simulations))
        return [
            action for start in range(0, len(states), size) for action in self._choose(states[start : start + size])
        ]

    def _choose(self, states: Sequence[Any]) -> list[int]:
        simulator = self.simulator
        rows = simulator.load(states)
        # Each move's k-th simulation meets the same hidden cards, so that luck cancels between the moves.
        deals = self.rng.integers(SEED_LIMIT, size=(len(rows), self.simulations))
        simulator.resample(rows, deals[:, 0])  # a critic may read more than the seat sees
        seats = simulator.batch.observe().seat[rows]
        trees = [Tree(root, self.simulations, self._noise(root)) for root in self._nodes(rows, states, seats)]
        for _ in range(self.simulations):
            if self.grows_tree:
                self._expand(trees, seats)
            else:
                self._sample_next_turn(trees, seats, deals)
        return [tree.best_action() for tree in trees]

    def _noise(self, root: Node) -> np.ndarray:
        return self.rng.gumbel(size=len(root.actions)) if self.sample else np.zeros(len(root.actions))

    def _nodes(self, rows: np.ndarray, states: Sequence[Any], searchers: np.ndarray) -> list[Node]:
        """A node for the position in each of these rows of the simulator."""
        if not len(rows):
            return []
        timestep = self.simulator.batch.observe().take(rows)
        logits, values = self.guide(timestep)
        signs = np.where(timestep.seat == searchers, 1, -1).tolist()
        legal = map(np.flatnonzero, timestep.action_mask.legal[:, 0])
        return [
            Node(state, actions, own[actions], sign * value, sign)
            for state, actions, own, value, sign in zip(states, legal, logits, values.tolist(), signs, strict=True)
        ]

    def _expand(self, trees: list[Tree], seats: np.ndarray) -> None:
        """One simulation in each tree: try a new move at a leaf."""
        growing = []
        for tree, seat in zip(trees, seats, strict=True):
            path = tree.descend()
            leaf, move = path[-1]
            if leaf.proven[move]:
                tree.revisit(path)
            else:
                growing.append((tree, path, seat, leaf.state, leaf.actions[move]))
        if not growing:
            return
        grown, paths, searchers, states, actions = zip(*growing, strict=True)
        simulator = self.simulator
        rows = simulator.load(states)
        result = simulator.step(rows, np.array(actions))
        going_on = rows[~result.done[rows]]
        nodes = self._nodes(going_on, simulator.copy(simulator.batch, going_on), np.array(searchers)[going_on])
        children = dict(zip(going_on.tolist(), nodes, strict=True))
        for row, (tree, path, seat) in enumerate(zip(grown, paths, searchers, strict=True)):
            tree.back_up(path, result.rewards[row, seat], children.get(row))

    def _sample_next_turn(self, trees: list[Tree], seats: np.ndarray, deals: np.ndarray) -> None:
        """One simulation in each tree: play a root move, and on to the searcher's next turn or the end."""
        simulator = self.simulator
        moves = [tree.descend()[0][1] for tree in trees]
        rows = simulator.load([tree.root.state for tree in trees])
        visits = [int(tree.root.visits[move]) for tree, move in zip(trees, moves, strict=True)]
        simulator.resample(rows, deals[rows, visits])
        actions = np.array([tree.root.actions[move] for tree, move in zip(trees, moves, strict=True)])
        returns = np.zeros(len(trees))
        games = rows  # the tree that each row in play belongs to
        while len(games):
            result = simulator.step(rows, actions)
            returns[games] += result.rewards[rows, seats[games]]
            going_on = ~result.done[rows]
            if not going_on.any():
                break
            rows, games = rows[going_on], games[going_on]
            timestep = simulator.batch.observe().take(rows)
            logits, values = self.guide(timestep)
            back = timestep.seat == seats[games]
            returns[games[back]] += values[back]
            actions = np.where(timestep.action_mask.legal[:, 0], logits, -np.inf)
            actions = (actions + self.rng.gumbel(size=actions.shape)).argmax(1)[~back]
            simulator.stop(rows[back])
            rows, games = rows[~back], games[~back]
        for tree, move, value in zip(trees, moves, returns.tolist(), strict=True):
            tree.add_sample(move, value)


class TreePlayer(Player):
    """Plays what a `TreeSearch` chooses. A move that is forced costs no search."""

    def __init__(self, env: BatchEnv, search: TreeSearch) -> None:
        super().__init__(env)
        self.search = search

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        legal = timestep.action_mask.legal[rows, 0]
        picks = no_picks(len(rows), self.env)
        picks[:, 0, POINT] = 0
        picks[:, 0, TYPE] = legal.argmax(1)
        free = np.flatnonzero(legal.sum(1) > 1)
        picks[free, 0, TYPE] = self.search.choose(self.search.simulator.copy(self.env, rows[free]))
        return picks

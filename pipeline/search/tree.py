"""One search tree: Gumbel search with sequential halving (Danihelka et al., ICLR 2022).

It knows no game and no network. All values are the searching seat's, which the other seat tries to lower.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

MOST_CONSIDERED = 16
"""The root compares at most this many moves, the likeliest by the prior."""
C_VISIT = 50
"""The paper's constant: Q-values in [0, 1] weigh this much against the logits, plus the most visits of any move."""
DISCOUNT = 0.99
"""For each move below the root, so that a sooner win and a later loss are preferred."""


class Node:
    """A position. Arrays are [legal moves].

    state     what the simulator needs to play on from here
    actions   the index of each move in the action space
    sign      1 where the searcher is to move, and -1 where its opponent is
    rewards   the searcher's for each move that has been tried
    q         that, plus the value of the position after it
    proven    q is exact, because every line below the move has been played to its end
    """

    def __init__(self, state: Any, actions: np.ndarray, logits: np.ndarray, estimate: float, sign: int) -> None:
        self.state = state
        self.actions = actions
        self.logits = logits
        self.estimate = estimate
        self.sign = sign
        self.visits = np.zeros(len(actions))
        self.rewards = np.zeros(len(actions))
        self.q = np.zeros(len(actions))
        self.proven = np.zeros(len(actions), bool)
        self.children: dict[int, Node] = {}
        self.value = estimate
        self.solved = False

    def update_value(self) -> None:
        """The mean of all simulations through here. The mover gets no less than a proven move gives it."""
        self.value = (self.estimate + self.visits @ self.q) / (1 + self.visits.sum())
        if self.proven.any():
            secured = (self.sign * self.q[self.proven]).max()
            self.solved = bool(self.proven.all())
            self.value = self.sign * (secured if self.solved else max(secured, self.sign * self.value))


Path = list[tuple[Node, int]]
"""From the root down: each node, and the position among its moves of the one that was taken."""


class Tree:
    """The search for one move. Call `descend`, play the path's last move, and `back_up`, `simulations` times.

    `noise`, [legal moves], is Gumbel noise to sample the move, or zeros to take the best.
    """

    def __init__(self, root: Node, simulations: int, noise: np.ndarray) -> None:
        self.root = root
        self.noise = noise
        self.reach = abs(root.estimate)
        """The largest value or reward so far. It gives Q-values their scale, whatever the game's unit."""
        count = min(MOST_CONSIDERED, simulations)
        self.candidates = np.argsort(-(noise + root.logits), kind="stable")[:count]
        self._schedule = self._sequential_halving(simulations)

    def descend(self) -> Path:
        """The path of the next simulation. It ends in a move that has no child, or is proven."""
        node = self.root
        move = next(self._schedule)
        path = [(node, move)]
        while move in node.children and not node.proven[move]:
            node = node.children[move]
            move = self._select(node)
            path.append((node, move))
        return path

    def back_up(self, path: Path, reward: float, child: Node | None) -> None:
        """The path's last move paid `reward`, and led to `child` or else ended the game."""
        node, move = path[-1]
        node.rewards[move] = node.q[move] = reward
        node.proven[move] = child is None
        if child is not None:
            node.children[move] = child
        self.reach = max(self.reach, abs(reward), abs(child.estimate) if child else 0)
        self.revisit(path)

    def revisit(self, path: Path) -> None:
        """Count a simulation along the path, and refresh its values from the bottom up."""
        for node, move in reversed(path):
            node.visits[move] += 1
            if child := node.children.get(move):
                node.q[move] = node.rewards[move] + DISCOUNT * child.value
                node.proven[move] = child.solved
            node.update_value()

    def add_sample(self, move: int, value: float) -> None:
        """In place of `back_up`, where a root move leads to another position each time: average its values."""
        root = self.root
        root.visits[move] += 1
        root.q[move] += (value - root.q[move]) / root.visits[move]
        self.reach = max(self.reach, abs(value))
        root.update_value()

    def best_action(self) -> int:
        """The index in the action space of the best move that is still a candidate."""
        return int(self.root.actions[self._ranked(self.candidates)[0]])

    def _sequential_halving(self, simulations: int) -> Iterator[int]:
        """Root moves to try. Each round shares its simulations evenly, and then drops the worse half."""
        rounds = max(1, math.ceil(math.log2(len(self.candidates))))
        while True:
            for _ in range(max(1, simulations // (rounds * len(self.candidates)))):
                yield from self.candidates.tolist()
            self.candidates = self._ranked(self.candidates)[: max(2, math.ceil(len(self.candidates) / 2))]

    def _ranked(self, moves: np.ndarray) -> np.ndarray:
        scores = self.noise + self._improved_logits(self.root)
        return moves[np.argsort(-scores[moves], kind="stable")]

    def _select(self, node: Node) -> int:
        """Below the root: the move whose share of the visits lags furthest behind the improved policy."""
        logits = self._improved_logits(node)
        probs = np.exp(logits - logits.max())
        return int((probs / probs.sum() - node.visits / (1 + node.visits.sum())).argmax())

    def _improved_logits(self, node: Node) -> np.ndarray:
        """The prior's logits plus the mover's scaled Q-values. A move that is untried counts as the node's mean."""
        mean = (node.estimate + node.visits @ node.q) / (1 + node.visits.sum())
        q = np.where(node.visits > 0, node.q, mean)
        return node.logits + q * (node.sign * (C_VISIT + node.visits.max()) / (2 * self.reach or 1))

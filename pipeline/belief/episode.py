"""One game under its belief: plays an option, and keeps the accounts that rewards are made from."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from pipeline.belief.atoms import Belief
from pipeline.belief.feasibility import entity_of
from pipeline.belief.game import Act, Game, Result
from pipeline.belief.gate import Gate, Option
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.language.grounding import MODEL_METRICS, Grounder
from pipeline.belief.queries import BELIEF_QUERIES, BeliefQueries
from pipeline.belief.settings import RewardSettings
from pipeline.belief.tables import CLASSES, EXECUTE, MACRO, NOBODY, QUERY

MOST_REPEATS = 8


class Played(NamedTuple):
    """The result of one decision.

    `reward` lacks the charge for a query, whose weight the batch keeps. `goals` were reached for the first time.
    """

    role: int
    steps: int
    refused: bool
    reward: float
    goals: list[int]


class Episode:
    """One game with its belief and its gate. `begin` starts each episode, and `play` takes each decision.

    `counts` and `offered` hold, for each class of action, how many were taken and how many were open.
    """

    def __init__(
        self,
        graph: Hypergraph,
        make_game: Callable[[Belief], Game],
        rewards: RewardSettings,
        grounder: Grounder | None = None,
    ) -> None:
        self.graph = graph
        self.rewards = rewards
        self.grounder = grounder
        self.belief = Belief(graph)
        self.gate = Gate(graph, self.belief)
        self.game = make_game(self.belief)
        self._chains = [graph.steps[slice(*edge["chain"].item())].tolist() for edge in graph.edges]
        self._enabled = graph.edges["enabled"].tolist()

    def begin(self, seed: int) -> None:
        """Start a new episode from a seed, on a cleared belief."""
        self.belief.clear()
        self.model_metrics = Counter(dict.fromkeys(MODEL_METRICS if self.grounder else (), 0))
        self.task = self.game.begin(seed)
        self.gate.begin(self.graph.goals[self.task.goal])
        self.belief.tell(0, "failed", False)
        self._ground()
        self.gate.update()
        self.queries = BeliefQueries(self.gate, self.game.distance)
        self._progress = self.game.progress
        self._reached = self.gate.reached.copy()
        self.counts = [0] * len(CLASSES)
        self.offered = self.gate.standing["offered"] * 0
        self.refusals = 0

    @property
    def out_of_steps(self) -> bool:
        """Whether the task's limit on game steps is reached, which truncates the episode."""
        return self.belief.now >= self.task.limit

    def play(self, option: Option) -> Played:
        """Take one open option: an execute action, a query or a macro."""
        belief = self.belief
        edge = self.graph.named[option.edge]
        began = belief.now
        resolved = len(self.queries.resolved)
        self.counts[edge.role] += 1
        self.offered += self.gate.standing["offered"]
        refused = self._follow_chain(option) if edge.role == MACRO else self._perform(option).refused
        if edge.role == QUERY:
            self.gate.note_query(option)
        elif belief.now == began:
            belief.advance(1)  # a macro that broke off at once still takes a step, so that every episode ends
        self.refusals += refused and edge.role == EXECUTE
        self.gate.update()
        goals = (self.gate.reached > self._reached).nonzero()[0].tolist()
        reward = self._reward(goals, len(self.queries.resolved) - resolved) + self.rewards.failure * refused
        if edge.role != QUERY:
            reward += self.rewards.step * edge.cost
        return Played(edge.role, belief.now - began, refused, reward, goals)

    def _reward(self, goals: list[int], resolved: int) -> float:
        """Each bonus is paid once in an episode, so that none can be farmed."""
        rewards = self.rewards
        game = self.game
        reward = rewards.precondition * int(self.gate.standing["newly_met"]) + rewards.conflict * resolved
        for goal in goals:
            self._reached[goal] = True
            reward += rewards.subgoal * (goal in self.gate.aim.subgoals)
        if game.progress > self._progress:
            reward += rewards.progress * (game.progress - self._progress)
            self._progress = game.progress
        return reward + rewards.success * (game.over and game.ending().success)

    def _perform(self, option: Option) -> Result:
        belief = self.belief
        edge = self.graph.named[option.edge]
        if edge.operator in BELIEF_QUERIES:
            BELIEF_QUERIES[edge.operator](self.queries, option)
            return Result(0)
        budget = self.task.limit - belief.now
        act = Act(edge.operator, edge.variant, option.first, option.second, budget)
        result = self.game.perform(act) if self.grounder is None else self.grounder.perform(self.game, act)
        if edge.role != QUERY:
            if result.refused:
                self.queries.note_refusal(option)
            belief.advance(max(result.steps, 1))
            if result.refused:
                belief.tell(0, "failed", True)
                belief.forget(0, "failure_foreseen")
            elif edge.written.effects and not result.incomplete:
                self.gate.assume_effects(option)
        self._ground()
        return result

    def _ground(self) -> None:
        if self.grounder is None:
            self.game.ground()
        else:
            self.grounder.ground(self.game, self.model_metrics)

    def _follow_chain(self, macro: Option) -> bool:
        """Rechecks each link, and breaks off when one fails or danger appears. Returns whether one was refused."""
        known = self.belief.settings.known
        gate = self.gate
        danger = gate.supports(self.graph.danger) >= known
        for edge, first, second, optional, repeats in self._chains[macro.edge]:
            given = [entity_of(argument, macro.first, macro.second) for argument in (first, second)]
            for repeat in range(self._enabled[edge] * (MOST_REPEATS if repeats else 1)):
                link = gate.feasible(edge, *given)
                if link is None and not (optional or repeat):
                    return False
                if link is None:
                    break
                result = self._perform(link)
                before = danger
                danger = gate.supports(self.graph.danger) >= known
                failed = result.refused or result.incomplete
                if failed or self.game.over or self.out_of_steps or (danger > before).any():
                    return result.refused
        return False

    def describe(self, option: Option) -> str:
        """An option in words, as `operator(first, second)`."""
        names = [self.belief.names[entity] for entity in (option.first, option.second) if entity != NOBODY]
        return self.graph.operators[option.operator] + (f"({', '.join(names)})" if names else "")

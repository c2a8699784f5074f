"""The price of a query, which training adapts to keep queries a small share of the actions."""

from dataclasses import dataclass

from pipeline.belief.settings import QueryWeightSettings


@dataclass
class QueryWeight:
    """The multiplier of a query's cost. `actions` and `queries` count since its last adjustment."""

    value: float
    actions: int = 0
    queries: int = 0

    def note(self, query: bool, settings: QueryWeightSettings) -> None:
        """Count a decision, and adjust the weight when it is due."""
        self.actions += 1
        self.queries += query
        if self.actions >= settings.every:
            too_many = self.queries > settings.share * self.actions
            self.value = max(0.0, self.value + (settings.step if too_many else -settings.step))
            self.actions = self.queries = 0

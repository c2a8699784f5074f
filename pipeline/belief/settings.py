"""The settings that every game under a belief shares."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pipeline.settings import Settings, ranged, require


@dataclass(frozen=True, kw_only=True)
class BeliefSettings(Settings):
    """How atoms fade and conflict, and the gate's thresholds. docs/belief.md explains each."""

    hypergraph: str | None = None
    decay: float = ranged(0.95, 0, 1, above=True)
    known: float = ranged(0.5, 0, 1, above=True)
    confident: float = ranged(0.78, 0, 1, above=True)
    uncertainty: float = ranged(0.5, 0, 1)
    conflict_margin: float = ranged(0.1, 0, 1)
    effect_confidence: float = ranged(0.9, 0, 1, above=True)
    macro_thresholds: dict[str, float] = field(default_factory=dict)
    queries: bool = True
    macros: bool = True
    gate: bool = True

    def check(self) -> None:
        require(self.known <= self.confident, f"known ({self.known}) exceeds confident ({self.confident})")
        for name, threshold in self.macro_thresholds.items():
            require(0 <= threshold <= 1, f"macro_thresholds.{name} must be from 0 to 1, got {threshold}")


@dataclass(frozen=True, kw_only=True)
class RewardSettings(Settings):
    """The reward for success, and the shaping terms. docs/belief.md explains each."""

    success: float = 10.0
    progress: float = 2.0
    subgoal: float = 2.0
    precondition: float = 0.5
    conflict: float = 0.2
    failure: float = -0.1
    step: float = -0.01
    flat_query_charge: bool = False


@dataclass(frozen=True, kw_only=True)
class QueryWeightSettings(Settings):
    """How training adapts the price of a query: by `step`, after `every` decisions, toward a `share` of queries."""

    start: float = ranged(0.1, 0)
    step: float = ranged(0.01, 0)
    every: int = ranged(100, 1)
    share: float = ranged(0.2, 0, 1)


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    """How text is embedded. `encoder` names a sentence encoder, and a point carries `name_width` numbers of a name."""

    encoder: str = "hashed"
    name_width: int = ranged(0, 0, 4_096)


@dataclass(frozen=True, kw_only=True)
class GroundingSettings(Settings):
    """What turns the game's text into atoms: the parser, a language model or both. See docs/language-models.md.

    No message repeats a value, in case it is a key in the wrong place.
    """

    source: Literal["parser", "model", "both"] = "parser"
    model: str | None = None
    endpoint: str | None = None
    key_variable: str | None = None
    confidence: float = ranged(0.7, 0, 1, above=True)
    timeout: float = ranged(60.0, 0, 3_600, above=True)
    retries: int = ranged(14, 0, 100)
    parameters: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        require(self.source == "parser" or self.model, f"source={self.source} needs a model, by name or folder")
        require(self.source != "parser" or not self.model, "a model is named, so set source to model or both")
        require(
            self.endpoint is None or re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.:~%/-]*)?", self.endpoint, re.ASCII),
            "endpoint must look like https://host/v1, with no password or query: the config is logged",
        )
        require(
            self.key_variable is None or re.fullmatch("[A-Z_][A-Z0-9_]*", self.key_variable),
            "key_variable is the upper-case name of an environment variable, not the key: the config is logged",
        )
        for name in ("model", "messages", "stream"):
            require(name not in self.parameters, f"parameters.{name} cannot be set: the request depends on it")


@dataclass(frozen=True, kw_only=True)
class GameSettings(Settings):
    """The `env` section of a game under a belief. A game's own settings extend it."""

    belief: BeliefSettings = field(default_factory=BeliefSettings)
    rewards: RewardSettings = field(default_factory=RewardSettings)
    query_weight: QueryWeightSettings = field(default_factory=QueryWeightSettings)
    text: TextSettings = field(default_factory=TextSettings)
    grounding: GroundingSettings = field(default_factory=GroundingSettings)

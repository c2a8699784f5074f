"""The `policy` and `multi_action` sections, and what the latter means for a given environment."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from pipeline.actions.boards import Board
from pipeline.actions.constraints import PickRules
from pipeline.actions.items import Items
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import ObservationSpec
from pipeline.settings import Settings, ranged, require

ATTENTION_HEADS = 4


@dataclass(frozen=True, kw_only=True)
class PolicySettings(Settings):
    """The `policy` section: the network's sizes and kind. docs/configuration.md explains each key."""

    hidden: int = ranged(128, 1, 16_384)
    layers: int = ranged(2, 1, 64)
    point_hidden: int = ranged(32, 1, 4_096)
    key_size: int = ranged(8, 1, 1_024)
    critic: Literal["shared", "detached", "separate"] = "detached"
    critic_hidden: int = ranged(128, 1, 16_384)
    critic_layers: int = ranged(2, 0, 64)
    recurrent: bool = False
    flat_grid_cells: int = ranged(64, 0)
    encoder: str | None = None
    item_table: str = "auto"
    item_context: bool = True
    attention: int = ranged(0, 0, 16)
    board_blocks: int = ranged(0, 0, 64)
    board_channels: int = ranged(32, 1, 1_024)

    def check(self) -> None:
        require(
            not self.attention or self.point_hidden % ATTENTION_HEADS == 0,
            f"attention has {ATTENTION_HEADS} heads, which must divide point_hidden={self.point_hidden}",
        )
        require(
            self.item_context or not (self.attention or self.recurrent),
            "item_context=false scores each item by itself, so it takes neither attention nor recurrent=true",
        )
        require(not self.encoder or self.item_table in ("auto", "none"), "give either encoder or item_table, not both")

    def items(self, observations: ObservationSpec, actions: ActionSpec) -> Items | None:
        """The items that a network with these settings reads, if any. A user's encoder reads none."""
        return None if self.encoder else Items.find(observations, actions, self.item_table)

    def board(self, observations: ObservationSpec, actions: ActionSpec) -> Board | None:
        """The board that a network with these settings reads, if any. Items and a user's encoder come first."""
        wanted = self.board_blocks and not self.encoder and not self.items(observations, actions)
        return Board.find(observations, actions) if wanted else None


@dataclass(frozen=True, kw_only=True)
class Curriculum(Settings):
    """A cap on the picks of a step that starts at `start`, and is full once the share `until` of training is done."""

    enabled: bool = False
    start: int = ranged(3, 1)
    until: float = ranged(0.5, 0, 1, above=True)


@dataclass(frozen=True, kw_only=True)
class EntropyWeights(Settings):
    """Factors on `ppo.ent_coef`, for the entropy of each part of a pick."""

    stop: float = ranged(1.0, 0)
    point: float = ranged(1.0, 0)
    type: float = ranged(1.0, 0)


@dataclass(frozen=True, kw_only=True)
class MultiActionSettings(Settings):
    """The `multi_action` section: how a step's picks are decoded. docs/multi-action.md explains each key."""

    enabled: bool = True
    max_actions_per_step: int = ranged(5, 1, 1_024)
    min_actions_per_step: int = ranged(0, 0)
    mode: Literal["two_stage", "flat"] = "two_stage"
    candidate_topP: int | None = ranged(128, 1)
    dup_policy: Literal["no_repeat_point", "no_repeat_type", "both"] = "no_repeat_point"
    stop_bias: float = ranged(0.0, -100, 100)
    penalty_k: float = ranged(0.0, 0)
    sampler: Literal["sequential", "gumbel"] = "sequential"
    pick_summary: bool = True
    curriculum: Curriculum = field(default_factory=Curriculum)
    entropy_weights: EntropyWeights = field(default_factory=EntropyWeights)

    def check(self) -> None:
        require(
            not self.enabled or self.min_actions_per_step <= self.max_actions_per_step,
            f"min_actions_per_step ({self.min_actions_per_step}) exceeds "
            f"max_actions_per_step ({self.max_actions_per_step})",
        )

    def effective(self) -> "MultiActionSettings":
        """The settings that apply. With `enabled` off, they give one categorical over the pairs and a no-op."""
        if self.enabled:
            return self
        return MultiActionSettings(max_actions_per_step=1, mode="flat", candidate_topP=None)


@dataclass(frozen=True)
class Decoding:
    """How one environment's actions are decoded: the effective settings, and the pick rules that follow."""

    settings: MultiActionSettings
    rules: PickRules

    @classmethod
    def of(cls, settings: MultiActionSettings, actions: ActionSpec) -> Self:
        """Narrow the environment's own rules by the settings. Raises `InputError` if the two cannot agree."""
        settings = settings.effective()
        if actions.per_segment:
            return cls(settings, PickRules.of(actions))
        most = min(settings.max_actions_per_step, actions.max_picks)
        require(
            most >= actions.min_picks,
            f"the environment needs {actions.min_picks} picks a step: set multi_action.enabled=true "
            f"and multi_action.max_actions_per_step={actions.min_picks} or more",
        )
        rules = PickRules(
            actions,
            min_picks=min(max(settings.min_actions_per_step, actions.min_picks), most),
            max_picks=most,
            repeat_point=settings.dup_policy == "no_repeat_type" and not actions.occupies_point,
            repeat_type=settings.dup_policy == "no_repeat_point",
        )
        decoding = cls(settings, rules)
        decoding.require_exact_sampler(unlocks=actions.refined)
        return decoding

    @property
    def flat(self) -> bool:
        """Whether one softmax chooses a whole (point, type) pair."""
        return self.settings.mode == "flat"

    def require_exact_sampler(self, *, unlocks: bool) -> None:
        """Refuse Gumbel top-k unless it is exact: the logits stay fixed, and the legal set only shrinks."""
        rules = self.rules
        if self.settings.sampler != "gumbel" or rules.max_picks == 1:
            return
        obstacles = {
            "logits change between picks (set multi_action.pick_summary=false)": self.settings.pick_summary,
            "STOP opens only after the least number of picks": 0 < rules.min_picks < rules.max_picks,
            "a point can be picked twice (use dup_policy=no_repeat_point or mode=flat)": (
                rules.repeat_point and not self.flat
            ),
            "a pick can unlock others in this environment": unlocks,
        }
        found = [reason for reason, applies in obstacles.items() if applies]
        require(
            not found,
            f"multi_action.sampler=gumbel would be inexact: {'; '.join(found)}. "
            "multi_action.sampler=sequential is always exact",
        )

    def at(self, progress: float) -> Self:
        """The decoding when `progress` of training is done. The curriculum's cap rises in equal stages."""
        curriculum, rules = self.settings.curriculum, self.rules
        if not curriculum.enabled or progress >= curriculum.until:
            return self
        start = min(max(curriculum.start, rules.min_picks), rules.max_picks)
        cap = start + int((rules.max_picks - start) * progress / curriculum.until)
        return replace(self, rules=replace(rules, max_picks=cap))

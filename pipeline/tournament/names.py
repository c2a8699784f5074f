"""How a setting names a player. Reading a name loads nothing, so it needs no torch."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pipeline.envs.contract import Environment
from pipeline.errors import InputError
from pipeline.search.settings import MOST_SIMULATIONS
from pipeline.settings import require

RANDOM = "random"
EXPERT = "expert"
LOOKAHEAD = "lookahead"
LOOKAHEAD_SIMULATIONS = 64
_SEARCHING = re.compile(r"(.+)@(\d{1,9})")


@dataclass(frozen=True)
class PlayerName:
    """A player as the user wrote it, in `text`, and what that means.

    random     uniformly random legal moves
    scripted   `target` is one of the environment's scripted players, or "expert" for the best of its experts
    lookahead  tree search with no network
    stored     `target` is a saved policy's folder or a checkpoint. With `simulations`, it guides a tree search
    code       `target` is `module:callable`
    """

    text: str
    kind: Literal["random", "scripted", "lookahead", "stored", "code"]
    target: str
    simulations: int = 0

    @property
    def is_plain_policy(self) -> bool:
        """Whether it is a saved policy's folder, with no search."""
        return self.kind == "stored" and Path(self.text).is_dir()

    @classmethod
    def parse(cls, text: str, environment: Environment, key: str) -> Self:
        """`key` is the setting that holds the name. Raises `InputError` for one that stands for no player."""
        searching = None if stored_path(text) == Path(text) else _SEARCHING.fullmatch(text)
        target = searching[1] if searching else text
        simulations = int(searching[2]) if searching else 0
        require(
            not searching or 1 <= simulations <= MOST_SIMULATIONS,
            f"{key}: {text} asks for {simulations:,} simulations. Give 1 to {MOST_SIMULATIONS:,}",
        )
        scripted = (*environment.experts, *environment.opponents)
        if target == LOOKAHEAD:
            return cls(text, "lookahead", target, simulations or LOOKAHEAD_SIMULATIONS)
        if target in (RANDOM, EXPERT, *scripted):
            require(not searching, f"{key}: {text} cannot search. Only a policy and {LOOKAHEAD} take @simulations")
            require(target != EXPERT or environment.experts, f"{key}={EXPERT}, but there is no expert")
            return cls(text, "random" if target == RANDOM else "scripted", target)
        if stored_path(target):
            return cls(text, "stored", target, simulations)
        if ":" in target:
            return cls(text, "code", target, simulations)
        raise InputError(
            f"{key}: {target} does not exist. A player is a saved policy, a checkpoint, module:callable, "
            f"or one of {', '.join((RANDOM, LOOKAHEAD, *scripted))}"
        )


def stored_path(text: str) -> Path | None:
    """The folder or file that a name stands for, if there is one."""
    searching = _SEARCHING.fullmatch(text)
    targets = [text, searching[1]] if searching else [text]
    built_in = targets[-1] in (RANDOM, EXPERT, LOOKAHEAD)
    return None if built_in else next((Path(target) for target in targets if os.path.exists(target)), None)  # noqa: PTH110


def parse_names(given: str | Iterable[str], environment: Environment, key: str) -> list[PlayerName]:
    """The players of a setting that takes one name or a list. Each counts once."""
    texts = [given] if isinstance(given, str) else given
    return [PlayerName.parse(text, environment, key) for text in dict.fromkeys(texts)]

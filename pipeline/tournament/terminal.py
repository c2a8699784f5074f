"""Any user's game in the terminal: a person in one seat, and a policy in the others."""

from contextlib import suppress

import numpy as np
from rich.console import Console
from rich.text import Text

from pipeline.actions.constraints import PickRules, first_illegal
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import pack, unpack
from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.protocols import TextRendering, refiner, required
from pipeline.evaluation.players import Player, PolicyPlayer
from pipeline.tournament.observation_text import observation_text

ADVICE_LINES = 5
MOST_LISTED = 200
HELP = "Type a move as listed, ? for advice, or quit."
_ROW = np.array([0])


class TerminalGame:
    """One game in a batch of one. The `searcher`, if there is one, moves and advises in place of the `policy`.

    Unless the game is `public`, the person is shown their own observation alone, and not the others' moves.
    """

    def __init__(self, env: BatchEnv, policy: PolicyPlayer, searcher: Player | None, seat: int, public: bool) -> None:
        self.env = env
        self.policy = policy
        self.searcher = searcher
        self.seat = seat
        self.public = public
        self.names = env.spec.actions.layout.names
        self.console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self.say = self.console.print

    def play(self, seed: int) -> None:
        """Play until the game ends or the person leaves."""
        env = self.env
        seats = env.spec.seats
        several = " Put spaces between the parts of a move." if env.spec.actions.max_picks > 1 else ""
        self.say(f"You are {seats[self.seat]}. {HELP}{several}")
        env.reset(_ROW, np.array([seed]))
        done = False
        while not done:
            timestep = env.observe()
            mover = timestep.seat[0]
            picks = self._ask(timestep) if mover == self.seat else (self.searcher or self.policy).act(timestep, _ROW)
            if picks is None:
                return self.say("You left the game.")
            if mover != self.seat:
                self.say(
                    f"{seats[mover]} " + (f"plays {self._words(picks, timestep)}." if self.public else "has moved.")
                )
            done = bool(env.step(picks).done[0])
        if self.public:
            self._show(env.observe())
        scores = env.results(_ROW).scores[0]
        self.say(
            "The end. Scores: " + ", ".join(f"{seat} {score:g}" for seat, score in zip(seats, scores, strict=True))
        )

    def _ask(self, timestep: TimeStep) -> np.ndarray | None:
        self._show(timestep)
        legal = np.argwhere(timestep.action_mask.legal[0]).tolist()
        moves = {self._word(point, action, timestep): (point, action) for point, action in legal}
        more = f", and {len(moves) - MOST_LISTED:,} more" if len(moves) > MOST_LISTED else ""
        while True:
            self.say("Moves: " + ", ".join(list(moves)[:MOST_LISTED]) + more)
            try:
                typed = self.console.input("> ").strip()
            except (EOFError, KeyboardInterrupt):
                return None
            if (picks := self._read(typed, moves, timestep)) is not None:
                return picks
            if typed.lower() in ("quit", "q", "exit"):
                return None
            if typed.lower() in ("?", "advice"):
                self._advise(timestep)
            else:
                self.say(
                    HELP if typed.lower() in ("", "help") else f"{typed!r} is not a move that you have now. {HELP}"
                )

    def _read(self, typed: str, moves: dict[str, tuple[int, int]], timestep: TimeStep) -> np.ndarray | None:
        """The picks that the text stands for, if they are legal. Letter case counts only where it must."""
        known = {word.lower(): pick for word, pick in moves.items()} | moves
        words = [typed] if typed in known or typed.lower() in known else typed.replace(",", " ").split()
        found = [pick for word in words if (pick := known.get(word) or known.get(word.lower()))]
        if len(found) < len(words) or len(found) > self.env.spec.actions.max_picks:
            return None
        picks = pack([found], self.env.spec.actions.max_picks)
        rules = PickRules.of(self.env.spec.actions)
        return picks if first_illegal(timestep.action_mask, rules, picks, refiner(self.env, _ROW))[0] < 0 else None

    def _advise(self, timestep: TimeStep) -> None:
        probs = self.policy.actor.probabilities(timestep, _ROW)[0]
        for action in np.argsort(-probs, kind="stable")[:ADVICE_LINES]:
            if timestep.action_mask.legal[0, :, action].any():
                self.say(f"{probs[action]:6.1%}  {self.names[action]}")
        if self.searcher is not None:
            self.say(f"Search would play {self._words(self.searcher.act(timestep, _ROW), timestep)}.")

    def _show(self, timestep: TimeStep) -> None:
        if self.public:
            with suppress(Unsupported):
                return self.say(Text.from_ansi(required(self.env, TextRendering).text(0)))
        if timestep.seat[0] != self.seat:
            self.say(f"As {self.env.spec.seats[timestep.seat[0]]} sees it:")
        self.say(observation_text(self.env.spec, timestep))

    def _word(self, point: int, action: int, timestep: TimeStep) -> str:
        return self.names[action] + (f"@{point}" if timestep.action_mask.legal.shape[1] > 1 else "")

    def _words(self, picks: np.ndarray, timestep: TimeStep) -> str:
        return " ".join(self._word(*pick, timestep) for pick in unpack(picks[0])) or "nothing"

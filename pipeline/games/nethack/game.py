"""NetHack as the belief layer plays it."""

from collections import defaultdict
from collections.abc import Callable

from nle import nethack

from pipeline.belief.atoms import Belief
from pipeline.belief.game import Act, Ending, Game, Result, Task
from pipeline.belief.gate import Gate, Option
from pipeline.games.nethack import item_actions, movement
from pipeline.games.nethack.expert import advise
from pipeline.games.nethack.hero import Hero
from pipeline.games.nethack.outcomes import Done
from pipeline.games.nethack.queries import QUERIES
from pipeline.games.nethack.tasks import Dungeon
from pipeline.games.nethack.terminal import Terminal

_HANDLING = (
    "fight throw fire zap cast wield wear takeoff drop pickup eat quaff read apply engrave swap_weapons twoweapon "
    "pay pray offer"
)
ACTIONS: dict[str, Callable[[Hero, Act], Done]] = {
    **{name: getattr(item_actions, name) for name in _HANDLING.split()},
    **{name: getattr(movement, name) for name in ("move", "search", "wait", "close", "door", "unlock", "jump")},
    "upstairs": movement.stairs,
    "downstairs": movement.stairs,
    "kick": lambda hero, act: movement.kick(hero, hero.direction(act.first)),
    "open": lambda hero, act: (
        movement.open_door(hero, hero.direction(act.first))
        if act.variant == "door"
        else item_actions.open_container(hero, take=False)
    ),
    "loot": lambda hero, act: item_actions.open_container(hero, take=True),
}


class Terminals:
    """A pool of NetHack processes.

    Each is tied to its level and options, so idle ones wait here for the next episode of their task.
    """

    def __init__(self, dungeons: list[Dungeon]) -> None:
        self.dungeons = dungeons
        self._idle: dict[str, list[Terminal]] = defaultdict(list)
        self._lent = 0

    def borrow(self, seed: int, returning: Terminal | None) -> Terminal:
        """A process for the seed's task, in exchange for `returning`. Consecutive seeds take the tasks in turn."""
        if returning is None:
            self._lent += 1
        else:
            self._idle[returning.dungeon.task.name].append(returning)
        dungeon = self.dungeons[seed % len(self.dungeons)]
        idle = self._idle[dungeon.task.name]
        return idle.pop() if idle else Terminal(dungeon)

    def release(self, terminal: Terminal) -> None:
        """Close a borrowed process. The last one to be released closes the idle ones too."""
        terminal.close()
        self._lent -= 1
        while not self._lent and self._idle:
            for idle in self._idle.popitem()[1]:
                idle.close()


def ending_of(terminal: Terminal, deepest: int) -> Ending:
    """The score and metrics of a process's episode, in which the hero reached the level `deepest`."""
    metrics = {"game_score": terminal.last_status.item(nethack.NLE_BL_SCORE), "depth": deepest}
    return Ending(terminal.won, float(terminal.won), metrics | {"death_rate": terminal.over and not terminal.won})


class NetHackGame(Game):
    """One NetHack process behind the belief layer. `stride` is the most game steps of one walk."""

    def __init__(self, belief: Belief, terminals: Terminals, stride: int) -> None:
        super().__init__(belief)
        self._terminals = terminals
        self._stride = stride
        self._terminal: Terminal | None = None

    def begin(self, seed: int) -> Task:
        self._terminal = self._terminals.borrow(seed, self._terminal)
        self.hero = self._make_hero(self._terminal, seed)
        self.over = False
        self.progress = 1.0
        return self._terminal.dungeon.task

    def perform(self, act: Act) -> Result:
        hero = self.hero
        hero.steps = 0
        hero.replies = []
        done = self._type_keys(act)
        self.over = hero.terminal.over
        self.progress = max(self.progress, hero.status(nethack.NLE_BL_DEPTH))
        return Result(hero.steps, done == Done.REFUSED and not self.over, done == Done.PARTLY)

    def _make_hero(self, terminal: Terminal, seed: int) -> Hero:
        return Hero(terminal, self.belief, seed)

    def _type_keys(self, act: Act) -> Done:
        if act.operator in QUERIES:
            QUERIES[act.operator](self.hero, act)
            return Done.FULLY
        if act.operator == "walk":
            return movement.walk(self.hero, act, self._stride)
        return ACTIONS[act.operator](self.hero, act)

    def ground(self) -> None:
        self.hero.ground()

    def text(self) -> str:
        shown = [line for reply in self.hero.replies for line in (*reply.messages, *reply.lines)]
        return "\n".join([*shown, *self.hero.terminal.screen()[-2:]])

    def screen(self) -> str:
        """The top line shows the last action's messages, which a --More-- may have cleared from the game's own."""
        messages = "  ".join(reply.text for reply in self.hero.replies).strip()
        return "\n".join([messages[-160:], *self.hero.terminal.screen()[1:]])

    def ending(self) -> Ending:
        return ending_of(self.hero.terminal, int(self.progress))

    def distance(self, first: int, second: int) -> float:
        return self.hero.distance_to(first)

    def advise(self, gate: Gate) -> Option:
        return advise(gate)

    def close(self) -> None:
        if self._terminal is not None:
            self._terminals.release(self._terminal)
            self._terminal = None

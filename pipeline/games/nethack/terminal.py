"""One NetHack process at the level of keys. A command returns only when every prompt, menu and --More-- is closed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nle import nethack

from pipeline.errors import EnvironmentFault
from pipeline.games.nethack.tasks import Dungeon

ESCAPE = "\x1b"
ENTER = "\r"
MOST_KEYS = 500
_BUFFERS = ("glyphs", "blstats", "message", "misc", "tty_chars", "tty_cursor", "program_state", "internal")
_GAME_OVER = 0
_IN_PLAY = 3
_ON_STAIRS_DOWN = 4
_MARKER = re.compile(r"(--More--|\(end\)|\((\d+) of (\d+)\)) *$")
_LETTERS = re.compile(r"\[(.*?) ?(?:or )?\??\*\]")
_CURSOR_PROMPT = "(For instructions type a"
"""The one kind of prompt that the game does not flag: it wants the cursor moved to a place."""

Answers = Sequence[tuple[str, str]]
"""(part of a prompt, keys). Each is used once. Any other question gets Escape."""
Chooser = Callable[[list[str]], str]
"""From one page of a menu to the keys that select on it."""


@dataclass
class Reply:
    """What the game showed after a command.

    `lines` are those of menus and text windows. `answered` lists the parts of the prompts that came.
    """

    messages: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    turns: int = 0

    @property
    def text(self) -> str:
        """All of the messages as one line."""
        return "  ".join(self.messages)


class Terminal:
    """One NetHack process, played by keys. Its arrays are the game's own, and every key overwrites them."""

    def __init__(self, dungeon: Dungeon) -> None:
        self.dungeon = dungeon
        self._game = nethack.Nethack(
            observation_keys=_BUFFERS,
            playername=f"Agent-{dungeon.character}",
            ttyrec=None,
            options=dungeon.options,
            hackdir=dungeon.folder,
            spawn_monsters=dungeon.spawns,
            fix_moon_phase=True,
        )

    def start(self, seed: int) -> Reply:
        """Begin a new game from a seed."""
        self._game.set_initial_seeds(seed, seed, False)
        buffers = self._game.reset()
        self.glyphs, self.status, self._message, self._waiting, self._screen, self._cursor, *rest = buffers
        self._state, self._internal = rest
        self.over = self.won = self._ended = False
        self._cause = ""
        self.last_status = self.status.copy()
        return self._settle(Reply(), [], None)

    def command(self, keys: str, answers: Answers = (), choose: Chooser | None = None) -> Reply:
        """Type `keys` and close every prompt that follows. Only the last key may bring a prompt that the game flags."""
        began = self.last_status.item(nethack.NLE_BL_TIME)
        for key in keys:
            self.press(key)
        reply = self._settle(Reply(), list(answers), choose)
        reply.turns = self.last_status.item(nethack.NLE_BL_TIME) - began
        return reply

    def press(self, key: str) -> None:
        """Send one key, and note whether the game is now over or won."""
        if self.over:
            return
        self._ended = self._game.step(ord(key))[1]
        if self._ended or self._state.item(_GAME_OVER):
            self.over = True
            return
        self.last_status[:] = self.status  # the game zeroes its own at the end
        if self.dungeon.target_depth is not None:
            self.over = self.won = self.status.item(nethack.NLE_BL_DEPTH) >= self.dungeon.target_depth
        elif self._internal.item(_ON_STAIRS_DOWN) or any(part in self.message for part in self.dungeon.winning):
            self.over = self.won = True

    @property
    def message(self) -> str:
        """The top line's text."""
        return self._message.tobytes().partition(b"\0")[0].decode("latin-1") if self._message.item(0) else ""

    @property
    def waiting(self) -> list[int]:
        """Whether the game waits for one key, for a line, and for a page to be turned."""
        return self._waiting.tolist()

    def screen(self) -> list[str]:
        """The terminal's lines as they stand."""
        return [row.tobytes().decode("latin-1").replace("\0", " ").rstrip() for row in self._screen]

    def cause_of_death(self) -> str:
        """The game's own record of how the hero died, such as `killed by a jackal`. Empty if the hero lives."""
        if self.over and not self.won and not self._cause:
            for _ in range(MOST_KEYS):
                if self._ended:
                    break
                self._ended = self._game.step(ord(ESCAPE))[1]
            log = Path(self._game._vardir, "xlogfile")  # in nle's scratch folder
            entry = log.read_text("latin-1").splitlines()[-1]
            log.write_bytes(b"")  # or each death would read all those before it
            self._cause = ", while ".join(re.findall(r"\t(?:death|while)=([^\t]*)", entry))
        return self._cause

    def close(self) -> None:
        self._game.close()

    def _settle(self, reply: Reply, answers: list[tuple[str, str]], choose: Chooser | None) -> Reply:
        for _ in range(MOST_KEYS):
            message = self.message
            if message and message not in reply.messages[-1:]:
                reply.messages.append(message)
            if self.over:
                return reply
            for_key, for_line, for_page = self.waiting
            if for_page and (message or not for_line):
                keys = (
                    ENTER
                    if message and self._cursor.item(0) <= 3 and not self._in_menu()
                    else self._page(reply, choose)
                )
            elif for_key or for_line or _CURSOR_PROMPT in message or "Where do you want" in message:
                keys = _answer(message if for_key or for_line else _CURSOR_PROMPT, answers, reply)
            elif self._state.item(_IN_PLAY):
                return reply
            else:
                keys = ENTER
            for key in keys:
                self.press(key)
        raise EnvironmentFault(f"NetHack kept a prompt open for {MOST_KEYS} keys:\n" + "\n".join(self.screen()))

    def _in_menu(self) -> bool:
        return b"--More--" not in self._screen[self._cursor.item(0)].tobytes()

    def _page(self, reply: Reply, choose: Chooser | None) -> str:
        """Read the page of a menu or text window that ends at the cursor, and give the keys that leave it."""
        row, column = self._cursor.tolist()
        rows = self._screen[: row + 1].tobytes().decode("latin-1")
        width = self._screen.shape[1]
        marker = _MARKER.search(rows[row * width : row * width + column])
        left = marker.start() if marker and marker.start() > 1 else 0
        page = [rows[start + left : start + width].strip("\0 ") for start in range(0, row * width, width)]
        reply.lines += filter(None, page)
        if marker is None or marker[1] == "--More--":
            return " "
        more = marker[2] != marker[3]
        chosen = choose(page) if choose else ""
        return chosen or (">" if more else ENTER if choose else ESCAPE)


def _answer(prompt: str, answers: list[tuple[str, str]], reply: Reply) -> str:
    for at, (part, keys) in enumerate(answers):
        if part in prompt:
            del answers[at]
            if part.startswith("What do you want to") and not _offers(prompt, keys):
                return ESCAPE
            reply.answered.append(part)
            return keys
    return ESCAPE


def _offers(prompt: str, letter: str) -> bool:
    """Whether a prompt such as `[a-cf or ?*]` lists the letter. `[*]` lists none, and takes any."""
    listed = found[1] if (found := _LETTERS.search(prompt)) else ""
    ranges = re.findall(r"([a-zA-Z])-([a-zA-Z])", listed)
    return "throw" in prompt or "wield" in prompt or letter in listed or any(a <= letter <= b for a, b in ranges)


def cursor_answer(keys: str) -> tuple[str, str]:
    """For a command that asks for a place: the keys that move the cursor there, and pick it."""
    return _CURSOR_PROMPT, keys + "."

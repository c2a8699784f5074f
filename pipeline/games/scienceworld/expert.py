"""The expert, which follows the package's own solution, its gold path, with the options that are open."""

from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.games.scienceworld.gold import Step, arguments_of, step_of
from pipeline.games.scienceworld.scene import Scene
from pipeline.games.scienceworld.simulator import World

PATIENCE = 12
"""Steps to wait for a thing that is not there yet. Our way is shorter, so a seed may not have grown."""
_LOOKS = {"look_around", "look_at", "inventory"}


class Expert:
    """Follows one episode's gold path.

    It leaves out looks and doors that are open, teleports in place of a walk, and first picks up what it must hold.
    Advice changes nothing in the world or the belief. The expert moves on only when its advice is played.
    """

    def __init__(self, world: World, scene: Scene) -> None:
        self._world = world
        self._scene = scene
        self._steps = [step for step in map(step_of, world.gold_path()) if step and step.operator not in _LOOKS]
        self._at = self._waited = 0
        self._meant: list[int] | None = None
        self._expected: tuple[str, list[int]] | None = None

    def note(self, operator: str, arguments: list[int]) -> None:
        """Take note of a command that was sent, and move on if it was the one advised."""
        self._waited += 1
        if (operator, arguments) == self._expected:
            self._move_on()

    def _move_on(self) -> None:
        self._at = self._at + 1
        self._waited = 0
        self._meant = None
        self._expected = None

    def advise(self, gate: Gate) -> Option:
        """The open option for the next step of the path that is still needed and possible."""
        while self._at < len(self._steps):
            step = self._steps[self._at]
            option = self._travel(gate, step) if _is_travel(step) else self._act(gate, step)
            if option and self._waited <= PATIENCE:
                return option
            self._move_on()
        return next(iter(gate.open("wait")), gate.options[0])

    def _travel(self, gate: Gate, step: Step) -> Option | None:
        """None once the step is not needed."""
        scene = self._scene
        last = self._destination(self._at)
        if scene.belief.value(0, "can_teleport") and last:
            return _offered(gate, "teleport", [scene.rooms[last]])
        room = scene.rooms.get(step.room or "", NOBODY)
        if step.operator == "open" and scene.belief.value(room, "door_open"):
            return None
        return _offered(gate, "enter" if last else "", [room]) or _offered(gate, step.operator, [room])

    def _destination(self, at: int) -> str | None:
        """Where the walk that starts at this step ends."""
        last = None
        while at < len(self._steps) and _is_travel(step := self._steps[at]):
            last = last if step.operator == "open" else step.room
            at = at + 1
        return last

    def _act(self, gate: Gate, step: Step) -> Option | None:
        scene = self._scene
        if self._meant is None or not all(scene.belief.alive[self._meant]):
            self._meant = arguments_of(step, self._world, scene)
        if (meant := self._meant) is None:
            return _offered(gate, "wait", []) if step.operator in ("focus", "use", "move") else None
        if step.operator == "connect" and not _offered(gate, "connect", meant):
            meant = meant[::-1]
        self._expected = (step.operator, meant)
        if step.operator == "pick_up" and (room := self._destination(self._at + 1)):
            return _offered(gate, "carry", [*meant, scene.rooms[room]]) or _offered(gate, "pick_up", meant)
        needs_hands = step.operator in ("move", "pour", "dunk", "use")
        return _offered(gate, step.operator, meant) or (_offered(gate, "pick_up", meant[:1]) if needs_hands else None)


def _is_travel(step: Step) -> bool:
    return step.room is not None and step.operator != "close"


def _offered(gate: Gate, operator: str, arguments: list[int]) -> Option | None:
    wanted = (*arguments, NOBODY, NOBODY)[:2]
    return next((option for option in gate.open(operator) if (option.first, option.second) == wanted), None)

"""The scripted expert. Like the policy, it sees only the belief and chooses among the open options."""

from collections.abc import Iterator

from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY


class View:
    """The gate and its belief, as the expert asks them. `view("self.hurt")` is whether that is believed."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.belief = gate.belief

    def __call__(self, fact: str) -> bool:
        subject, _, relation = fact.partition(".")
        return bool(self.belief.value(self.belief.kinds.single[subject], relation))

    def open(self, name: str, first: str = "", second: str = "") -> Iterator[Option]:
        """The open options of an operator or edge whose arguments have these relations."""
        for option in self.gate.open(name):
            pairs = ((option.first, first), (option.second, second))
            if all(not wanted or (entity != NOBODY and self.belief.value(entity, wanted)) for entity, wanted in pairs):
                yield option

    def step(self, place: str) -> Iterator[Option]:
        """The open steps that lead toward a place."""
        return self.open("move/step", f"toward_{place}")


def advise(gate: Gate) -> Option:
    """The expert's choice: the first open one of its wishes. After each macro come the actions that stand in for it."""
    view = View(gate)
    return next(option for wishes in (_survive, achieve, _keep_up, _go_on) for option in wishes(view))


def _survive(view: View) -> Iterator[Option]:
    yield from view.open("recover_hp/pray")
    if view("self.critical") or (view("self.hurt") and view("self.threatened")):
        yield from view.open("quaff", "healing")
    if view("self.swallowed"):
        yield from view.open("move/step")


def achieve(view: View) -> Iterator[Option]:
    """What the goal's words name, and whatever attacks on the way to it."""
    yield from view.open("zap", second="target_wanted")
    if view.gate.aim.index != view.gate.graph.goals["dive"].index:
        yield from view.open("eat", "wanted")
        yield from view.open("wear", "wanted")
        if view("here.wanted"):
            yield from view.open("pickup")
        yield from view.step("wanted")
        if not view("level.wanted"):
            yield from view.step("stairs") if view("self.threatened") else ()
    yield from view.open("fight/hostile")
    if not view("self.pack_known"):
        yield from view.open("inventory")


def _keep_up(view: View) -> Iterator[Option]:
    if view("self.hungry"):
        yield from view.open("eat")
    if view("self.wounded") and view.gate.aim.index == view.gate.graph.goals["dive"].index:
        yield from view.open("recover_hp/rest")
        yield from view.open("search", "prolonged")
    if view("self.obstructed"):
        yield from (option for option in view.open("fight") if not view.belief.value(option.first, "paralysing"))
    if view("self.burdened"):
        yield from view.open("drop", "spare")
    if not view("level.stairs_reachable"):
        if view("here.useful"):
            yield from view.open("pickup")
        if view("level.item_near") and not view("self.levitating") and not view("self.burdened"):
            yield from view.step("item")


def _go_on(view: View) -> Iterator[Option]:
    """The way down, or else what may lead to it."""
    yield from view.open("downstairs")
    yield from view.open("travel_stairs")
    yield from view.step("stairs")
    if view("level.stairs_seen") and view("level.liquid") and not view("self.levitating"):
        yield from view.open("quaff")
    yield from explore(view)


def explore(view: View) -> Iterator[Option]:
    """Unseen places, then locked doors, then hidden passages. It ends with every open option."""
    if view("level.frontier") or view("level.door"):
        yield from view.open("explore_room")
        if view("level.door_first"):
            yield from (option for option in view.open("open/door") if view("here.by_closed_door"))
            yield from view.step("door")
        yield from view.step("frontier")
    elif view("level.locked_door"):
        yield from view.open("door_passage")
        yield from view.open("apply/key")
        yield from (option for option in view.open("kick", "locked_door") if view("here.by_locked_door"))
        yield from view.step("locked")
    else:
        yield from view.open("explore_room")
        yield from view.open("search/thorough")
        yield from view.step("search")
    yield from view.open("search")
    yield from view.gate.options

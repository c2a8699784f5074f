"""The scripted expert of the extended hypergraph. Like the policy, it sees only the belief and the open options."""

from collections.abc import Iterator

from pipeline.belief.gate import Gate, Option
from pipeline.games.nethack.expert import View, achieve, explore

_ANSWERS = {
    "look": "here.ward_known",
    "inventory": "self.pack_known",
    "known": "self.names_known",
    "overview": "level.charted",
}
"""By query: the atom that is uncertain until it is asked."""
_REASONS_TO_STAY = ("self.for_score", "here.stairs_down", "here.useful", "level.item_near")
"""A hunted hero runs, unless one of these holds. The item may be the wand that kills its pursuer."""
_ESCAPE_WEIGHTS = {"in_line": -1.5, "onward": 1.0, "backward": -0.3, "exits": 0.3, "visited": -0.3, "away": 0.2}


def advise(gate: Gate) -> Option:
    """The expert's choice: the first open one of its wishes."""
    view = View(gate)
    aim = _play_for_score if view("self.for_score") else _reach_goal
    return next(option for wishes in (_ask, _survive, _keep_up, aim) for option in wishes(view))


def _ask(view: View) -> Iterator[Option]:
    belief = view.belief
    for query, fact in _ANSWERS.items():
        subject, _, relation = fact.partition(".")
        if belief.confidence(belief.kinds.single[subject], relation) < belief.settings.confident:
            yield from view.open(query)


def _survive(view: View) -> Iterator[Option]:
    yield from view.open("recover_hp/pray")
    if view("self.critical") or (view("self.hurt") and view("self.endangered") and not view("here.warded")):
        yield from view.open("quaff", "healing")
    if view("self.swallowed"):
        yield from view.open("move/step")
    yield from view.open("zap", "deadly", "target_deadly")
    yield from _untried(view, view.open("zap", second="target_deadly"))
    if view("self.weak") and not view("self.threatened"):
        yield from view.open("eat")
    if view("self.hunted") and not any(map(view, _REASONS_TO_STAY)):
        yield from _run(view)
    losing = view("self.hurt") or view("self.endangered") or view("self.outmatched")
    if not view("self.exposed"):
        if view("here.warded") and (losing or view("self.wounded")):
            yield from _rest(view)
        if losing and not (view("self.levitating") or view("self.confused") or view("self.polymorphed")):
            yield from view.open("engrave")
    yield from view.open("fight/hostile", "strongest")


def _run(view: View) -> list[Option]:
    """The steps that the pursuer cannot answer with a blow, the best first."""
    value = view.belief.value

    def merit(step: Option) -> float:
        return sum(weight * value(step.first, atom) for atom, weight in _ESCAPE_WEIGHTS.items())

    steps = [step for step in view.open("move/step") if not value(step.first, "in_reach")]
    return sorted(steps, key=merit, reverse=True)


def _keep_up(view: View) -> Iterator[Option]:
    if view("self.for_score"):
        yield from view.open("recover_hp/meal")
    if view("self.hungry"):
        yield from view.open("eat")
    yield from view.open("equip_fight/train")
    yield from view.open("wear", "suitable")
    if view("self.wounded") and view("self.for_score"):
        yield from _rest(view)
    if view("self.obstructed"):
        yield from (option for option in view.open("fight") if not view.belief.value(option.first, "paralysing"))
        if any(view.open("fight", "paralysing")) and not view("here.warded"):
            yield from view.open("engrave")
    yield from view.open("drop", "unpaid")
    if view("self.burdened"):
        yield from view.open("drop", "spare")
        yield from view.open("drop/other")
    if view("here.useful"):
        yield from view.open("pickup")
    elif not (view("self.levitating") or view("self.burdened")) and (view("level.item_near") or view("self.for_score")):
        yield from _go(view, "item")


def _play_for_score(view: View) -> Iterator[Option]:
    """Explore each level whole, and go down only with a lead in experience. Keep out of the Mines."""
    if view("level.mines") or view("self.too_deep"):
        yield from view.open("travel_stairs/retreat")
        yield from view.open("upstairs")
        yield from view.step("way_up")
    explored = not (view("level.frontier") or view("level.door") or view("level.locked_door"))
    if explored and not view("self.seasoned"):
        yield from _rest(view)
    if explored and not view("level.mines"):
        yield from _descend(view)
    yield from explore(view)


def _reach_goal(view: View) -> Iterator[Option]:
    yield from achieve(view)
    yield from _descend(view)
    if view("level.liquid") and not (view("level.frontier") or view("level.door") or view("self.levitating")):
        yield from _cross(view)
    yield from explore(view)


def _descend(view: View) -> Iterator[Option]:
    if view("here.stairs_down"):
        yield from view.open("takeoff", "levitation")
    yield from view.open("downstairs")
    yield from view.open("travel_stairs/on_foot")
    yield from view.open("travel_stairs/floating")
    yield from view.step("stairs")


def _cross(view: View) -> Iterator[Option]:
    """Float over water or lava, or freeze it. An item of unknown power is tried once."""
    yield from _go(view, "item")
    for operator in ("quaff", "wear"):
        yield from view.open(operator, "levitation")
    yield from _untried(view, view.open("quaff"))
    yield from _untried(view, view.open("wear", "ring"))
    yield from _untried(view, view.open("wear", "boots"))
    for operator in ("zap", "apply/aimed"):
        working = view.open(operator, "freezing", "crossing")
        yield from (option for option in working if not view.belief.value(option.first, "empty"))
    for operator in ("zap", "apply/aimed"):
        yield from _untried(view, view.open(operator, second="crossing"))
    yield from _go(view, "shore")


def _untried(view: View, options: Iterator[Option]) -> Iterator[Option]:
    value = view.belief.value
    return (option for option in options if not (value(option.first, "tried") or value(option.first, "identified")))


def _go(view: View, place: str) -> Iterator[Option]:
    yield from view.open("explore_room/visit", place)
    yield from view.step(place)


def _rest(view: View) -> Iterator[Option]:
    yield from view.open("recover_hp/idle")
    yield from view.open("search", "prolonged")
    yield from view.open("search")

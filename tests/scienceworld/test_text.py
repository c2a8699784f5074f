"""What the 30-task interface reads from text, and makes of gold paths. No simulator is needed."""

import pytest

from pipeline.games.scienceworld.full.names import kind_word, kinds_of, stage_of, unlabelled
from pipeline.games.scienceworld.full.plan import plan_of
from pipeline.games.scienceworld.full.readings import Readings, read_time
from pipeline.games.scienceworld.full.task_text import Bound, TaskText

SORTING = TaskText(
    "Weigh the orange juice, which is in the living room. First, focus on the thermometer. "
    "If it is above -10.0 degrees celsius, use the orange box. If it is below -10.0 degrees celsius, use the red box."
)


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("orange juice", (0,)),
        ("solid orange juice", (0,)),
        ("living room", (0,)),
        ("orange box", (2,)),
        ("red box", (3,)),
        ("orange", ()),
        ("kitchen", ()),
    ],
)
def test_a_thing_belongs_to_the_phrases_that_name_it(name, phrases):
    assert SORTING.mentions(name) == phrases


def test_a_threshold_belongs_to_the_thing_that_its_phrase_ends_with():
    bounds = [SORTING.bound(name) for name in ("orange box", "red box", "orange juice")]
    assert bounds == [Bound(1, -10.0), Bound(-1, -10.0), None]
    assert [[bound.fit(reading) for reading in (-11, -9)] for bound in bounds[:2]] == [[-1, 1], [1, -1]]


def test_a_recipe_names_its_ingredients():
    task = TaskText("Make lunch.")
    task.read_recipe("It's not clear how to read that.")
    assert not task.ingredients
    task.read_recipe("The recipe reads:\n\tTo make lunch, you need to mix apple, sodium chloride.")
    found = [bool(task.ingredient(name)) for name in ("red apple", "sodium chloride", "apple juice")]
    assert found == [True, True, False]


def test_a_thing_keeps_its_kind_as_it_grows_or_melts():
    plant = ["lemon seed", "lemon tree in the seedling stage", "lemon tree in the reproducing stage", "dead lemon tree"]
    assert {kind_word(name) for name in plant} == {"lemon"}
    assert [stage_of(name) for name in plant] == [0, 1, 4, 5]
    assert (stage_of("seed jar"), kind_word("liquid tin")) == (None, "tin")
    assert ["fluid" in kinds_of(f"{state}apple juice") for state in ("", "solid ")] == [True, False]


def test_labels_that_only_tell_things_apart_are_dropped():
    assert unlabelled("Put unknown substance B above 5.0 in the red box") == "put unknown substance above in the box"
    assert unlabelled("red paint") == "red paint"


def test_readings_keep_their_order():
    readings = Readings()
    trends = []
    for degrees in (4, -3, -3, 20):
        assert readings.note_temperature(f"the thermometer measures a temperature of {degrees} degrees celsius")
        trends.append(readings.trend)
    assert not readings.note_temperature("No known action matches that input.")
    assert (readings.temperatures, trends) == ([4, -3, -3, 20], [0, -1, 0, 1])
    assert read_time("a stopwatch, which is deactivated. The time reads 21 ticks.") == 21


def test_a_speed_is_not_lowered_by_lying_at_the_bottom():
    readings = Readings()
    for tick, place in ((7, "approximately 5% down"), (10, "approximately 24% down"), (90, "at the bottom of")):
        readings.note_slides(f"\tan inclined plane B, with: a brick {place} the plane\n\tan inclined plane C\n", tick)
    assert readings.speeds == {"inclined plane b": pytest.approx(0.06)}


def planned(*path, self_watering=True):
    plan = plan_of(list(path), "hallway", self_watering=self_watering)
    return [f"{move.operator} {move.words}".strip() + f" @{move.room}" for move in plan]


def test_a_walk_becomes_the_room_of_the_next_move():
    path = ("open door to kitchen", "go to kitchen", "look around", "go to outside", "pick up axe", "pick up axe")
    assert planned(*path) == ["pick_up axe @outside"]


def test_commands_become_the_macros_that_hold_them():
    fill = ("move pot to sink", "activate sink", "deactivate sink", "pick up pot")
    load = ("open oven", "move pot to oven", "activate oven")
    watch = ("examine water", "use thermometer in inventory on water") * 5
    assert planned(*fill, *load, *watch) == ["fill pot to sink @hallway", "load pot to oven @hallway", "watch @hallway"]


def test_watering_is_left_out_only_where_pots_water_themselves():
    path = ("activate sink", "move jug to sink", "pour jug into flower pot 1", "deactivate sink")
    assert planned(*path) == ["watch @hallway"]
    assert len(planned(*path, self_watering=False)) == 4


def test_the_two_ends_of_each_wire_become_one_link():
    path = (
        "connect battery anode to red wire terminal 1",
        "connect battery cathode to blue wire terminal 1",
        "connect red wire terminal 2 to cathode in motor",
        "connect blue wire terminal 2 to motor anode",
    )
    assert planned(*path) == ["connect motor to battery @hallway", "connect battery to motor @hallway"]

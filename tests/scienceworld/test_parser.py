"""What needs no simulator."""

import subprocess
import sys

import pytest

from pipeline.errors import InputError
from pipeline.games.scienceworld.commands import choose
from pipeline.games.scienceworld.gold import Step, step_of
from pipeline.games.scienceworld.parser import read_list, read_room, read_things
from pipeline.games.scienceworld.vocabulary import is_named
from tests.scienceworld.house import environment


@pytest.mark.parametrize(
    ("line", "looks"),
    [
        ("a substance called liquid soap (on fire)", "liquid soap burning"),
        ("a oven, which is turned off. The oven door is closed. ", "oven closed container device openable"),
        ("a sink, which is turned on. In the sink is: nothing.", "sink container device on"),
        ("a thermometer, currently reading a temperature of -3 degrees celsius", "thermometer"),
        (
            "a bed. On the bed is: a mattress. On the mattress is: a white pillow..",
            "bed container (mattress container (white pillow))",
        ),
        (
            "a table (on fire). On the table (on fire) is: a cup (containing nothing), a switch, which is on, a wire.",
            "table burning container (cup container) (switch device on) (wire)",
        ),
        (
            "a box (containing a stopwatch, which is deactivated. The time reads 0 ticks., a stove, which is turned "
            "off. On the stove is: nothing., soil)",
            "box container (soil) (stopwatch device) (stove container device)",
        ),
        (
            "a pot (containing a pea plant in the adult stage. On the pea plant you see: pollen, a flower. , soil)",
            "pot container (pea plant in the adult stage (flower) (pollen)) (soil)",
        ),
        (
            "a book shelf (containing A book (Mr. Pip, Again) titled Mr. Pip, Again by A. B. Writer, an axe)",
            "book shelf container (axe) (book)",
        ),
        ("an inclined plane F, with:  a steel block approximately 4% down the plane", "inclined plane f (steel block)"),
        ("a painting of a cow.  The artist is listed as Somebody. ", "painting"),
        ("a red wireits terminal 1 is connected to: nothing. its terminal 2 is connected to: nothing. ", "red wire"),
    ],
)
def test_a_description_is_read(line, looks):
    assert [thing.looks for thing in read_things(line)] == [looks]


def test_a_room_has_things_and_doors():
    room = read_room(
        "This outside location is called the outside. Here you see: \n\tthe agent\n\tan axe\n\tthe ground\n"
        "You also see:\n\tA door to the foundry (that is closed)\n\tA door to the kitchen (that is open)\n"
    )
    assert (room.name, [thing.name for thing in room.things]) == ("outside", ["axe", "ground"])
    assert room.doors == {"foundry": False, "kitchen": True}
    assert read_room("No known action matches that input.") is None


def test_the_inventory_lists_what_is_on_a_table_in_lines_of_their_own():
    text = "In your inventory, you see:\n\ta table. On the table is: \n\ta battery\n\ta wire\n\n\tan orange\n"
    assert [thing.looks for thing in read_list(text)] == ["table container (battery) (wire)", "orange"]


def test_the_answer_to_the_parsers_question_is_the_thing_in_the_place_meant():
    question = "Ambiguous request:\n0:\teat orange (in bowl, in kitchen)\n1:\teat orange (in inventory, in kitchen)\n"
    assert [choose(question, f"eat orange (in {place}, in kitchen)") for place in ("bowl", "inventory")] == ["0", "1"]


def test_a_task_names_a_box_and_not_the_fruit_of_its_colour():
    task = "Move it to the orange box in the kitchen."
    assert [is_named(name, task) for name in ("orange box", "kitchen", "orange", "kit")] == [True, True, False, False]


def test_gold_commands_become_operators():
    commands = ("wait1", "wait", "drop paper clip", "put down axe", "open door to hallway", "0")
    assert [step and step.operator for step in map(step_of, commands)] == [
        *("wait", "wait_long", "put_down", "put_down", "open", None)
    ]
    assert (Step("open", "door to hallway").room, Step("open", "fridge").room) == ("hallway", None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": ["find-animals"]}, "Did you mean find-animal"),
        ({"tasks": []}, "one task or more"),
        ({"tasks": ["all", "boil"]}, "all stands alone"),
        ({"simplifications": ["opendoor"]}, "Did you mean openDoors"),
        ({"simplifications": ["openDoors", "easy"]}, "easy stands alone"),
        ({"simplifications": ["noElectricalAction"]}, "needed for power-component"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        environment(**settings)


def test_without_the_extra_the_experiment_says_what_to_install():
    script = "import sys; sys.modules['scienceworld'] = None; import pipeline.games.city, pipeline.games.scienceworld"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (
        'InputError: ScienceWorld needs the scienceworld extra: pip install "maskwright[scienceworld]"' in done.stderr
    )

"""What a language model's statements do to the belief and the mask."""

import json

import pytest

from pipeline.belief.language.grounding import PATIENCE
from pipeline.belief.language.passages import Passage, Statement, Topic, mentions
from pipeline.belief.tables import Source
from pipeline.errors import EnvironmentFault, InputError
from tests.belief.language.helpers import KEY, MODEL, POCKETS, atoms, completion, stating
from tests.belief.vault import ROW, Table


def test_the_model_takes_the_parsers_place_for_stated_relations_alone(remote, server):
    server.replies = [stating(("pebble", "key", True))]
    table = remote()
    table.play("pockets")
    assert atoms(table, "key") == {"pebble": (1, 0.7, Source.MODEL)}
    assert atoms(table, "door_open") == {}
    assert atoms(table, "held") == dict.fromkeys(["brass key", "pebble"], (1, 1, Source.SEEN))
    ((path, authorization, body),) = server.requests
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "reader")
    asked = json.loads(body["messages"][1]["content"])
    assert asked["text"] == POCKETS
    assert asked["subjects"] == {"the player": ["door_open"], "brass key": ["key"], "pebble": ["key"]}


def test_what_the_model_stated_fades_and_the_parser_does_not_overwrite_it(remote, server):
    server.replies = [stating(("the player", "door_open", True))]
    table = remote()
    table.play("pockets", "walk")
    assert atoms(table, "door_open") == {"self": (1, round(0.7 * 0.95**2, 3), Source.MODEL)}
    assert "leave" in table.open


def test_beside_the_parser_a_wrong_statement_is_a_conflict_that_the_parser_wins(remote, server):
    server.replies = [stating(("pebble", "key", True), ("brass key", "key", True))]
    table = remote(source="both")
    table.play("pockets")
    assert atoms(table, "key") == {"brass key": (1, 1, Source.SEEN), "pebble": (0, 1, Source.SEEN)}
    assert [table.belief.names[entity] for entity, _ in table.belief.conflicts()] == ["pebble"]


def test_a_reply_is_asked_for_once_and_only_its_valid_atoms_are_kept(remote, server, cache):
    wrong = [("dragon", "key", True), ("pebble", "held", False), ("pebble", "key", "yes"), (KEY, [], {})]
    listed = json.dumps({"atoms": [*(Statement(*atom)._asdict() for atom in [("brass key", "key", True), *wrong]), 7]})
    server.replies = [completion(f"Here you are:\n```json\n{listed}\n```")]
    for _ in range(2):
        table = remote()
        table.play("pockets")
        assert atoms(table, "key") == {"brass key": (1, 0.7, Source.MODEL)}
        metrics = table.env.results(ROW).metrics
        assert (metrics["model_atoms"], metrics["model_discarded"]) == (1, 5)
    assert len(server.requests) == 1
    (entry,) = (path for path in cache.rglob("*") if path.is_file())
    assert "0123456789" not in entry.read_text()


@pytest.mark.parametrize(
    ("kind", "valid", "invalid"),
    [
        ("flag", {True: 1, False: 0}, [1, "true", None, []]),
        ("number", {3: 3, -0.5: -0.5}, [True, "3", float("nan"), float("inf"), 10**400]),
        ("entity", {"box": 5}, ["frog", "moon", 5, None, {}]),
    ],
)
def test_a_value_must_be_of_its_relations_type(kind, valid, invalid):
    passage = Passage("", {"frog": [4], "box": [5]}, {("frog", "relation"): Topic(kind, "")})
    assert {value: passage.value_of(Statement("frog", "relation", value)) for value in valid} == valid
    assert {passage.value_of(Statement("frog", "relation", value)) for value in invalid} == {None}


def test_statements_that_contradict_each_other_are_both_discarded(remote, server):
    server.replies = [stating(("pebble", "key", True), ("pebble", "key", False), ("brass key", "key", True))]
    table = remote()
    table.play("pockets")
    assert list(atoms(table, "key")) == ["brass key"]


@pytest.mark.parametrize("nonsense", [completion(f"I like {KEY}"), completion(None), stating(("moon", "cheese", True))])
def test_nonsense_is_ignored_with_a_warning_until_it_persists(remote, server, caplog, nonsense):
    server.replies = [nonsense] * (PATIENCE - 1) + [stating(), nonsense]
    table = remote()
    table.play(*["wait"] * (PATIENCE - 1), "pockets", *["wait"] * (PATIENCE - 1))
    with pytest.raises(EnvironmentFault, match=f"reader at http.* gave nonsense for {PATIENCE} texts") as caught:
        table.play("wait")
    assert caplog.text.count("Ignored a reply") == 2 * (PATIENCE - 1)
    assert KEY not in caplog.text + str(caught.value)


def test_a_name_is_found_as_whole_words_and_in_the_plural():
    lines = ["f - 3 Potions of healing", "a potion of healing.", "a potion of extra healing", "potion of healingness"]
    assert [mentions(line, "potion of healing") for line in lines] == [True, True, False, False]


def test_in_nethack_the_mask_follows_the_models_word_and_no_menu_overwrites_it(remote, server, dungeon):
    server.replies = [stating(("leather armor", "worn", False), ("sling", "worn", False))]
    player = dungeon(model="reader", endpoint=f"http://127.0.0.1:{server.server_port}/v1")
    server.replies = [stating()]
    player.do("equipment")
    assert "leather armor (being worn)" in player.said
    assert atoms(player, "worn") == dict.fromkeys(["leather armor", "sling"], (0, 0.7, Source.MODEL))
    assert atoms(player, "held")["club"] == (1, 1, Source.SEEN)
    assert player.masked("takeoff")
    assert (player.masked("drop", "leather armor"), player.masked("drop", "club")) == (False, True)


def test_a_hypergraph_without_stated_relations_is_refused():
    with pytest.raises(InputError, match="marks no relation `stated`"):
        Table(grounding={"source": "both", "model": MODEL})

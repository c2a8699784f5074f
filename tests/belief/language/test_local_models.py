"""Language models that run in this process."""

import pytest

from pipeline.belief.language import questions
from pipeline.belief.language.grounding import PATIENCE
from pipeline.belief.settings import GroundingSettings
from pipeline.belief.tables import Source
from pipeline.errors import EnvironmentFault, InputError
from tests.belief.language.helpers import MODEL, atoms
from tests.scienceworld.java import skipped_without_java


def test_a_real_model_reads_nethacks_inventory(dungeon):
    player = dungeon(model=MODEL)
    assert atoms(player, "worn")["leather armor"] == atoms(player, "wielded")["club"] == (1, 0.7, Source.MODEL)


@skipped_without_java()
def test_a_real_model_reads_a_room_of_scienceworld(local):
    pytest.importorskip("scienceworld")
    from tests.scienceworld.house import Player

    player = Player(grounding={"source": "model", "model": MODEL})
    assert "A door to the kitchen (that is open)" in player.game.text()
    assert atoms(player, "door_open")["kitchen"] == (1, 0.7, Source.MODEL)
    assert {source for _, _, source in atoms(player, "filled").values()} == {Source.MODEL}
    assert "go(kitchen)" in player.open


def test_a_real_model_reads_the_pockets_and_a_warm_cache_needs_no_model(local, monkeypatch):
    expected = {"brass key": (1, 0.7, Source.MODEL), "pebble": (0, 0.7, Source.MODEL)}
    for _ in range(2):
        table = local()
        table.play("pockets")
        assert atoms(table, "key") == expected
        monkeypatch.delattr(questions.LocalModel, "_generate", raising=False)


def test_a_causal_model_answers_in_its_chat_format_and_within_the_timeout(local):
    settings = {"source": "model", "model": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    model = questions.LocalModel(GroundingSettings(**settings))
    assert model.answer("What is the capital of France?", 8).startswith("The capital of France is Paris")
    model.timeout = 1e-6
    with pytest.raises(EnvironmentFault, match="gave no answer within"):
        model.answer("And of Spain?", 8)


def test_a_local_model_that_talks_nonsense_or_is_missing_is_named(local, monkeypatch, tmp_path):
    with pytest.raises(InputError, match=r"env\.grounding\.model: cannot load"):
        local(model=str(tmp_path)).play("pockets")
    monkeypatch.setattr(questions.LocalModel, "_generate", lambda *_: "Once upon")
    with pytest.raises(EnvironmentFault, match="'once upon' does not answer the question"):
        local().play(*["wait"] * PATIENCE)

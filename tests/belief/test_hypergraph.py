import pytest

from pipeline.belief.settings import BeliefSettings, GameSettings
from pipeline.errors import InputError
from tests.belief.vault import GRAPH, Table, Vault

TEXT = GRAPH.read_text()


def load(tmp_path, content):
    path = tmp_path / "my graph.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Vault(GameSettings(belief=BeliefSettings(hypergraph=str(path))))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    saved = load(tmp_path, ("# Mine\n\n" + TEXT).replace("\n", "\r\n").encode(encoding))
    assert (saved.graph.edges == Vault(GameSettings()).graph.edges).all()


def test_a_new_relation_needs_an_effect_that_sets_it(tmp_path):
    text = TEXT.replace("      alarm:", "      alarm:\n      brave:").replace(
        "walk: {needs: [", "walk: {needs: [self.brave, "
    )
    with pytest.raises(InputError, match=r"self\.brave would never be known"):
        load(tmp_path, text)
    load(tmp_path, text.replace("  wait:\n", "  wait: {effects: [self.brave]}\n"))


def test_an_edit_changes_the_mask(tmp_path):
    path = tmp_path / "graph.yaml"
    path.write_text(TEXT.replace("walk: {needs: [", "walk: {needs: [self.rested, ") + "  idle: {chain: [wait+]}\n")
    table = Table(belief={"hypergraph": str(path), "gate": False})
    assert "walk" not in table.open
    assert table.play("idle").duration[0] == 8
    table.play("mirror")
    assert "walk" in table.open


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("needs: [self.door_open]", "needs: [self.Door_Open]", "no relation of self. Did you mean door_open"),
        ("needs: [self.door_open]", "needs: [door.open]", "no argument or single entity"),
        ("needs: [self.door_open]", "needs: [self.door_open = 1]", "is not `"),
        ("needs: [self.door_open]", "needs: [self.door_open > 1x]", "is not a number"),
        ("needs: [self.door_open]", "Needs: [self.door_open]", "unknown key. Did you mean needs"),
        ("effects: [self.outside]", "effects: [self.outside > 1]", "must set a value"),
        ("{tool: thing}", "{tool: things}", "no kind. Did you mean thing"),
        ("unlock, leave]}", "unlock, leaves]}", "no edge. Did you mean leave"),
        ("unlock, leave]}", "break_out]}", "cannot hold the macro"),
        ('["walk?", unlock, leave]', '["walk?", pockets]', "neither optional nor a query"),
        ("[unlock, leave, wait]", "[unlock, go]", "goal escape names 'go'"),
        ("subgoals: [open]", "subgoals: [shut]", "no goal"),
        ("  wait:\n", "  wait: {needs: [self.alarm]}\n", "so that no mask is empty"),
        ("  wait:\n", "  wait:\n  wait:\n", "wait is given twice"),
        ("  wait:\n", "  wait:\n  dance:\n", "no edge that the game can perform"),
        ("  wait:\n", "  wait:\n  mirror:\n", "these repeat: mirror"),
        (", thing.held]", "]", "no query or effect can settle it"),
        ("      adjacent: {hidden: true}\n", "", "lacks what the game grounds: thing.adjacent"),
        ("needs: [self.door_open]", "needs: self.door_open", "execute.leave.needs: this must be a list"),
        ("most: 3", "most: 1", "needs `most: 3`"),
        ("decay: 0.5", "decay: 5", "at most 1"),
        ("version: 1", "version: 2", "version"),
        ("version: 1", "version: 1\nx: " + "[" * 5_000, "cannot read"),
        ("version: 1", "version: 1\nx: &x [*x]", "nested more than"),
        ("version: 1", "version: 1\n#" + "x" * 2**20, "larger than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, message):
    assert old in TEXT
    with pytest.raises(InputError, match=r"my graph\.yaml") as caught:
        load(tmp_path, TEXT.replace(old, new))
    assert message in str(caught.value)


def test_a_file_can_extend_the_games_own(tmp_path):
    added = "extends: true\nexecute:\n  wait:\n  walk: {needs: [self.rested]}\nmacros:\n  idle: {chain: [wait+]}\n"
    graph = load(tmp_path, added).graph
    shipped = Vault(GameSettings()).graph
    assert graph.operators == [*shipped.operators, "idle"]
    walk = graph.named[graph.index["walk"]].written
    assert (walk.needs, walk.effects) == (("self.rested",), ("self.at_door",))


def test_a_part_of_a_file_is_told_about_extends(tmp_path):
    with pytest.raises(InputError, match="say `extends: true`"):
        load(tmp_path, "version: 1\nmacros:\n  idle: {chain: [wait+]}\n")


def test_extends_takes_no_path(tmp_path):
    with pytest.raises(InputError, match="extends is true or false"):
        load(tmp_path, "extends: vault.yaml\n")


@pytest.mark.parametrize(("effect", "conflicts"), [("self.outside", 1), ('"self.outside?"', 0)])
def test_an_effect_that_may_not_come_about_is_not_assumed(tmp_path, effect, conflicts):
    path = tmp_path / "graph.yaml"
    path.write_text(f"extends: true\nexecute:\n  wait: {{effects: [{effect}]}}\n")
    table = Table(belief={"hypergraph": str(path)})
    table.play("wait")
    assert len(table.belief.conflicts()) == conflicts
    assert ("self", table.belief.column(0, "outside")) in table.episode.graph.relations_in("effects")

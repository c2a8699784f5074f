import json
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import yaml

from pipeline.belief.language import questions
from pipeline.belief.language.grounding import PATIENCE
from pipeline.belief.language.passages import Passage, Statement, Topic, mentions
from pipeline.belief.settings import GroundingSettings
from pipeline.belief.tables import Source
from pipeline.cli import main
from pipeline.composition import as_overrides
from pipeline.envs.loading import describe_environment
from pipeline.errors import EnvironmentFault, InputError
from tests.belief.vault import GRAPH, ROW, Table, VaultGame
from tests.scienceworld.java import skipped_without_java

KEY = "sk-test/0123456789"
MODEL = "google/flan-t5-small"
POCKETS = "You search your pockets.\nThe brass key is a key.\nThe pebble is not a key."


def completion(content):
    return json.dumps({"choices": [{"message": {"content": content}}]})


def stating(*atoms):
    return completion(json.dumps({"atoms": [Statement(*atom)._asdict() for atom in atoms]}))


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and the last for ever. A reply is a body, (status, body) or a function."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        self.server.headers = self.headers
        reply = self.server.replies.pop(0) if self.server.replies[1:] else self.server.replies[0]
        if callable(reply):
            return reply(self)
        status, text = (200, reply) if isinstance(reply, str) else reply
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.replies = [stating()]
        server.handle_error = lambda *_: None  # the client hangs up on some replies
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def local(tmp_path, monkeypatch, cache):
    """Opens a vault whose text tells of the pockets, and in which text can state two relations."""
    graph = yaml.safe_load(GRAPH.read_text())
    graph["kinds"]["thing"]["relations"]["key"] = {"decay": 1, "stated": True, "text": "is a key"}
    graph["kinds"]["self"]["relations"]["door_open"] = {"stated": True, "text": "has opened the door"}
    (tmp_path / "vault.yaml").write_text(yaml.safe_dump(graph, sort_keys=False))
    begin = VaultGame.begin
    perform = VaultGame.perform
    monkeypatch.setattr(VaultGame, "begin", lambda game, seed: setattr(game, "said", "") or begin(game, seed))
    texts = {"pockets": POCKETS, "wait": "Time passes."}
    monkeypatch.setattr(
        VaultGame, "perform", lambda game, act: setattr(game, "said", texts.get(act.operator, "")) or perform(game, act)
    )
    monkeypatch.setattr(VaultGame, "text", lambda game: game.said)

    def open_vault(source="model", model=MODEL, **grounding):
        belief = {"hypergraph": str(tmp_path / "vault.yaml")}
        return Table(belief=belief, grounding={"source": source, "model": model, **grounding})

    return open_vault


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client would wait between tries. It does not wait."""
    asked = []
    monkeypatch.setattr("openai._base_client.time", SimpleNamespace(**vars(time) | {"sleep": asked.append}))
    return asked


@pytest.fixture
def remote(local, server, pauses, monkeypatch):
    monkeypatch.setenv("VAULT_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    named = {"endpoint": f"http://127.0.0.1:{server.server_port}/v1", "key_variable": "VAULT_KEY", "model": "reader"}
    return lambda **grounding: local(**named | grounding)


def atoms(table, relation):
    found = (atom for atom in table.belief if atom.relation == relation)
    return {table.belief.names[a.entity]: (a.value, round(a.confidence, 3), a.source) for a in found}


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


def test_passing_failures_are_tried_again(remote, server):
    server.replies = [(429, "slow down"), (503, ""), lambda handler: None, stating(("pebble", "key", True))]
    table = remote()
    table.play("pockets")
    assert (list(atoms(table, "key")), len(server.requests)) == (["pebble"], 4)


def test_a_fractional_retry_after_is_waited_for(remote, server, pauses):
    def limited(handler):
        handler.send_response(429)
        handler.send_header("Retry-After", "7.25")
        handler.end_headers()

    server.replies = [limited, stating()]
    remote().play("pockets")
    assert pauses == [pytest.approx(7.25, abs=0.1)]


def test_the_default_retries_outlast_a_minutes_outage(remote, server, pauses, caplog):
    server.replies = [(503, "")]
    with pytest.raises(EnvironmentFault, match="HTTP 503"):
        remote().play("pockets")
    assert sum(pauses) > 60
    assert "Trying again" in caplog.text


@pytest.mark.parametrize(
    ("parameters", "sent"),
    [
        ({}, {"temperature": 0, "max_tokens": 4096}),
        ({"temperature": None, "max_tokens": None, "max_completion_tokens": 99}, {"max_completion_tokens": 99}),
        ({"temperature": 1, "top_k": 5}, {"temperature": 1, "max_tokens": 4096, "top_k": 5}),
    ],
)
def test_the_requests_parameters_are_settings(remote, server, parameters, sent):
    remote(parameters=parameters).play("pockets")
    ((_, _, body),) = server.requests
    assert {name: value for name, value in body.items() if name not in ("model", "messages")} == sent


def test_content_in_parts_is_joined_without_the_reasoning(remote, server):
    text = json.dumps({"atoms": [Statement("pebble", "key", True)._asdict()]})
    parts = [{"type": "reasoning", "text": "{"}, {"type": "text", "text": text[:9]}, {"type": "text", "text": text[9:]}]
    server.replies = [completion(parts)]
    table = remote()
    table.play("pockets")
    assert list(atoms(table, "key")) == ["pebble"]


@pytest.mark.parametrize(("variable", "authorization"), [(None, None), ("VAULT_KEY", f"Bearer {KEY}")])
def test_what_is_set_for_another_service_is_not_used(remote, server, monkeypatch, variable, authorization):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "unrelated")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer unrelated\nX-Token: unrelated")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/unrelated")
    remote(key_variable=variable).play("pockets")
    assert [request[:2] for request in server.requests] == [("/v1/chat/completions", authorization)]
    assert "unrelated" not in str(server.headers)
    assert server.headers["User-Agent"].startswith("OpenAI/Python")


def test_an_endpoint_without_its_extra_says_what_to_install(remote, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(InputError, match=r"maskwright\[endpoint\]"):
        remote()


def trickle(handler):
    handler.send_response(200)
    handler.end_headers()
    for _ in range(200):
        handler.wfile.write(b" ")
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        ((500, f"no such key: {KEY}"), r"failed after 2 tries: HTTP 500, 'no such key: \[key\]'", 2),
        ((400, KEY.replace("/", "\\/")), r"HTTP 400, '\[key\]'", 1),
        ((401, f"wrong key {KEY[:-2]}**"), r"HTTP 401\. Check the key in VAULT_KEY$", 1),
        ((400, "Unsupported value: temperature"), r"set env\.grounding\.parameters\.temperature=null$", 1),
        ((302, ""), "Redirects are not followed", 1),
        ("<html>a proxy's page</html>", "not a chat completion: .<html>", 2),
        ("[" * 100_000, "not a chat completion", 2),
        (" " * 2**19, "longer than 262,144 bytes", 1),
        (lambda handler: handler.wfile.write(f"{KEY}\r\n".encode()), r"connection failed with ", 2),
        (lambda handler: time.sleep(1.5), r"no answer within 0\.5 s", 2),
        (trickle, r"no answer within 0\.5 s", 2),
    ],
    ids=["500", "400", "401", "parameter", "redirect", "page", "nested", "long", "not HTTP", "silent", "trickle"],
)
def test_an_endpoint_that_fails_is_named_with_the_cause_and_without_the_key(remote, server, reply, message, tries):
    server.replies = [reply]
    with pytest.raises(EnvironmentFault, match=message) as caught:
        remote(retries=1, timeout=0.5 if "within" in message else 30).play("pockets")
    assert f"{server.server_port}/v1/chat/completions" in str(caught.value)
    assert "01234567" not in str(caught.value)
    assert caught.value.__context__ is None
    assert len(server.requests) == tries


@pytest.mark.parametrize("nonsense", [completion(f"I like {KEY}"), completion(None), stating(("moon", "cheese", True))])
def test_nonsense_is_ignored_with_a_warning_until_it_persists(remote, server, caplog, nonsense):
    server.replies = [nonsense] * (PATIENCE - 1) + [stating(), nonsense]
    table = remote()
    table.play(*["wait"] * (PATIENCE - 1), "pockets", *["wait"] * (PATIENCE - 1))
    with pytest.raises(EnvironmentFault, match=f"reader at http.* gave nonsense for {PATIENCE} texts") as caught:
        table.play("wait")
    assert caplog.text.count("Ignored a reply") == 2 * (PATIENCE - 1)
    assert KEY not in caplog.text + str(caught.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": None}, "needs a model"),
        ({"source": "parser"}, "set source to model or both"),
        ({"endpoint": "http://user:0123456789@127.0.0.1/v1"}, "no password or query"),
        ({"endpoint": "http://127.0.0.1/v1?key=0123456789"}, "no password or query"),
        ({"endpoint": "127.0.0.1/v1"}, "must look like"),
        ({"key_variable": KEY}, "not the key"),
        ({"key_variable": "ABSENT_KEY"}, "ABSENT_KEY, which is not set"),
        ({"key_variable": "BROKEN_KEY"}, "characters that no key has"),
        ({"parameters": {"stream": True}}, "parameters.stream cannot be set"),
        ({"confidence": 0.3}, "nothing that the model states would be known"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_request(remote, server, monkeypatch, settings, message):
    monkeypatch.setenv("BROKEN_KEY", "0123456789\nmore")
    with pytest.raises(InputError, match=message) as caught:
        remote(**settings)
    assert "0123456789" not in str(caught.value)
    assert not server.requests


def test_a_run_that_an_endpoint_ends_says_why_and_records_no_key(remote, server, workdir, capfd):
    server.replies = [completion(f"I like {KEY}"), (500, f"no such key: {KEY}")]
    env = describe_environment(remote(retries=0, parameters={"temperature": None}).environment)
    assert main(["run", "experiment=minihack", "effort=smoke", "~env", *as_overrides({"env": env})]) == 1
    said = " ".join("".join(capfd.readouterr()).split())
    assert "HTTP 500, 'no such key: [key]'" in said
    assert "Traceback" not in said
    assert "temperature" not in server.requests[0][2]
    written = {path.name: path.read_bytes() for path in workdir.rglob("*") if path.is_file()}
    assert b"VAULT_KEY" in written["mlflow.db"]
    assert not [name for name, content in (written | {"output": said.encode()}).items() if b"0123456789" in content]


def test_a_name_is_found_as_whole_words_and_in_the_plural():
    lines = ["f - 3 Potions of healing", "a potion of healing.", "a potion of extra healing", "potion of healingness"]
    assert [mentions(line, "potion of healing") for line in lines] == [True, True, False, False]


@pytest.fixture
def dungeon(local):
    """A caveman, who wears leather armour, wields a club, and has a sling and stones."""
    pytest.importorskip("nle")
    from tests.nethack.levels import Player

    with ExitStack() as stack:

        def enter(**grounding):
            player = Player("NetHack", grounding={"source": "model"} | grounding)
            stack.enter_context(player.env)
            player.do("inventory")
            return player

        yield enter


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


def test_a_hypergraph_without_stated_relations_is_refused():
    with pytest.raises(InputError, match="marks no relation `stated`"):
        Table(grounding={"source": "both", "model": MODEL})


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

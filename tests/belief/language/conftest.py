"""A mock endpoint on loopback, and games whose text a language model reads."""

import json
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import yaml

from tests.belief.language.helpers import KEY, MODEL, POCKETS, stating
from tests.belief.vault import GRAPH, Table, VaultGame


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

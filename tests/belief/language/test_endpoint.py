"""The client of a chat endpoint: its requests, its retries, its errors and its key."""

import json
import sys
import time

import pytest

from pipeline.belief.language.passages import Statement
from pipeline.cli import main
from pipeline.composition import as_overrides
from pipeline.envs.loading import describe_environment
from pipeline.errors import EnvironmentFault, InputError
from tests.belief.language.helpers import KEY, atoms, completion, stating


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

"""What we add to the `openai` client's HTTP: which headers leave, and how long and large a reply may be."""

import json
import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any

import httpx2
import openai

MOST_BYTES = 2**18
QUIET_TRIES = 4
"""Tries that take a few seconds in all. A longer wait is announced."""
_OWN_HEADERS = ("host", "accept", "content-type", "content-length", "user-agent")


class NoCompletion(httpx2.DecodingError):
    """A reply with status 200 and some other body, such as a proxy's page. The client tries again after it."""


class TooLong(openai.OpenAIError):
    """A reply of more than `MOST_BYTES`. The client does not try again after it."""


class Exchange:
    """One request with its retries. `text` is the model's answer, once the request has succeeded."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        self.tries = 0
        self.text = ""
        self._url = url
        self._key = key
        self._timeout = timeout
        self._deadline = 0.0

    def http_client(self) -> httpx2.Client:
        """A client for this request. It follows no redirect, which could lead to a host that the user did not name."""
        hooks: dict[str, list[Any]] = {"request": [self._before_request], "response": [self._after_headers]}
        return openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)

    def _before_request(self, request: httpx2.Request) -> None:
        """The client adds headers from `OPENAI_*` variables, which are meant for another service. None is sent."""
        for name in set(request.headers).difference(_OWN_HEADERS):
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        if self.tries == QUIET_TRIES:
            logging.getLogger(__name__).warning("%s has failed %d times. Trying again.", self._url, self.tries)
        self.tries += 1
        self._deadline = time.monotonic() + self._timeout

    def _after_headers(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Limited(response.stream, self._deadline)
        response.read()
        if response.is_success:
            if (text := _text_of(response.text)) is None:
                raise NoCompletion(response.text)
            self.text = text


class _Limited(httpx2.SyncByteStream):
    """A reply's body. The socket's timeout starts anew with each piece, so one that trickles needs a deadline too."""

    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for piece in self._stream:
            size += len(piece)
            if size > MOST_BYTES:
                raise TooLong
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the reply came too slowly")
            yield piece

    def close(self) -> None:
        self._stream.close()


def _text_of(body: str) -> str | None:
    """The text of a chat completion, or None if the body is not one."""
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return None
    match data:
        case {"choices": [{"message": {"content": list() as parts}}, *_]}:
            return "".join(_texts(parts))
        case {"choices": [{"message": {"content": str() as content}}, *_]}:
            return content
        case {"choices": [{"message": dict() as message}, *_]} if message.get("content") is None:
            return ""
    return None


def _texts(parts: Iterable[Any]) -> Iterator[str]:
    """Parts of other types, such as a model's reasoning, are no part of its answer."""
    for part in parts:
        match part:
            case str() as text:
                yield text
            case {"text": str() as text} if part.get("type", "text") in ("text", "output_text"):
                yield text

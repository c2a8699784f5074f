"""An OpenAI-compatible endpoint. The key is read at each request and kept nowhere."""

import json
import os
import re
import time
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pipeline.belief.settings import GroundingSettings
from pipeline.errors import EnvironmentFault
from pipeline.settings import require

MOST_TOKENS = 4_096
MOST_BYTES = 2**18
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
EXCERPT = 200
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class _Failure(Exception):
    """`pause` is the least wait before another try, or None where none would help."""

    def __init__(self, reason: str, pause: float | None = 0.0) -> None:
        super().__init__(reason)
        self.pause = pause


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the key to a host that the user did not name."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Endpoint:
    def __init__(self, settings: GroundingSettings) -> None:
        self.settings = settings
        self.url = f"{settings.endpoint}".rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._key()

    def complete(self, instructions: str, prompt: str) -> str:
        """The text of the model's reply."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
        body = {"model": self.settings.model, "messages": messages, "temperature": 0, "max_tokens": MOST_TOKENS}
        tries = 0
        while True:
            try:
                return self._content(self._post(json.dumps(body).encode()))
            except _Failure as failure:
                reason, pause, tries = str(failure), failure.pause, tries + 1
            if pause is None or tries > self.settings.retries:
                after = f" after {tries} tries" if tries > 1 else ""
                raise EnvironmentFault(f"the endpoint {self.url} failed{after}: {reason}")
            time.sleep(min(max(pause, FIRST_PAUSE * 2 ** (tries - 1)), LONGEST_PAUSE))

    def excerpt(self, reply: str) -> str:
        """For messages: the start of a reply, without the key, which some servers echo."""
        if key := self._key():
            reply = re.sub(r"\\?".join(map(re.escape, key)), "[key]", reply)  # JSON may escape any of its characters
        return repr(" ".join(reply.split())[:EXCERPT])

    def _key(self) -> str:
        if (variable := self.settings.key_variable) is None:
            return ""
        key = os.environ.get(variable, "").strip()
        require(key, f"env.grounding.key_variable names {variable}, which is not set")
        require(re.fullmatch("[!-~]+", key), f"{variable} holds spaces or other characters that no key has")
        return key

    def _post(self, body: bytes) -> str:
        timeout, key = self.settings.timeout, self._key()
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        deadline = time.monotonic() + timeout
        try:
            try:
                with build_opener(_NoRedirects).open(Request(self.url, body, headers), timeout=timeout) as response:
                    return _read(response, deadline)
            except HTTPError as response:
                with response:
                    raise self._refusal(response, deadline) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise _Failure(f"no answer within {timeout:g} s (env.grounding.timeout)") from None
            raise _Failure(f"the connection failed with {self.excerpt(str(cause))}") from None

    def _refusal(self, response: HTTPError, deadline: float) -> _Failure:
        status = response.code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # their bodies often quote a part of the key
            variable = self.settings.key_variable
            remedy = f"Check the key in {variable}" if variable else "Name a key in env.grounding.key_variable"
            return _Failure(f"HTTP {status}. {remedy}", None)
        if status < HTTPStatus.BAD_REQUEST:
            return _Failure(f"HTTP {status}. Redirects are not followed: name the final address", None)
        asked = response.headers.get("Retry-After", "")
        pause = float(asked) if asked.isdecimal() else 0.0
        passing = status in _PASSING or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return _Failure(f"HTTP {status}, {self.excerpt(_read(response, deadline))}", pause if passing else None)

    def _content(self, reply: str) -> str:
        try:
            data = json.loads(reply)
        except (ValueError, RecursionError):
            data = None
        match data:
            case {"choices": [{"message": {"content": str() | None as content}}, *_]}:
                return content or ""
        raise _Failure(f"its reply is not a chat completion: {self.excerpt(reply)}")


def _read(response: Any, deadline: float) -> str:
    """The socket's timeout starts anew with each piece, so a reply that trickles needs a deadline too."""
    data = b""
    while piece := response.read1(MOST_BYTES):
        data += piece
        if len(data) > MOST_BYTES:
            raise _Failure(f"its reply is longer than {MOST_BYTES:,} bytes", None)
        if time.monotonic() > deadline:
            raise TimeoutError
    return data.decode(errors="replace")

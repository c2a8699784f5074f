"""An OpenAI-compatible endpoint, through the `openai` client. The key is read at each request and kept nowhere."""

import os
import re
from http import HTTPStatus
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pipeline.belief.settings import GroundingSettings
from pipeline.errors import EnvironmentFault
from pipeline.settings import require

if TYPE_CHECKING:
    import openai

DEFAULT_PARAMETERS = {"temperature": 0, "max_tokens": 4_096}
EXCERPT = 200


class Endpoint:
    """The chat model that `env.grounding` names. The client does the retrying, and follows `Retry-After`."""

    def __init__(self, settings: GroundingSettings) -> None:
        require(settings.endpoint, "env.grounding.endpoint is not set")
        require(find_spec("openai"), 'env.grounding.endpoint needs an extra: pip install "maskwright[endpoint]"')
        self.settings = settings
        self._base_url = f"{settings.endpoint}".rstrip("/").removesuffix("/chat/completions")
        self.url = f"{self._base_url}/chat/completions"
        chosen = DEFAULT_PARAMETERS | settings.parameters
        self._parameters = {name: value for name, value in chosen.items() if value is not None}
        self._key()

    def complete(self, instructions: str, prompt: str) -> str:
        """The text of the model's reply."""
        import openai

        from pipeline.belief.language.exchange import Exchange

        exchange = Exchange(self.url, self._key(), self.settings.timeout)
        client = openai.OpenAI(
            base_url=self._base_url,
            api_key="unused",  # or the client would take OPENAI_API_KEY; the exchange sends the real one
            timeout=self.settings.timeout,
            max_retries=self.settings.retries,
            http_client=exchange.http_client(),
        )
        try:
            with client:
                client.chat.completions.create(
                    model=str(self.settings.model),
                    messages=[{"role": "system", "content": instructions}, {"role": "user", "content": prompt}],
                    extra_body=self._parameters,
                )
            return exchange.text
        except openai.OpenAIError as error:
            reason = self._reason(error)
        # Raised out here, so that it does not carry the client's error, which may quote the key.
        after = f" after {exchange.tries} tries" if exchange.tries > 1 else ""
        raise EnvironmentFault(f"the endpoint {self.url} failed{after}: {reason}")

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

    def _reason(self, error: "openai.OpenAIError") -> str:
        import openai

        from pipeline.belief.language.exchange import MOST_BYTES, NoCompletion, TooLong

        if isinstance(error, TooLong):
            return f"its reply is longer than {MOST_BYTES:,} bytes"
        if isinstance(error, openai.APIStatusError):
            return self._refusal(error.status_code, error.response.text)
        if isinstance(error, openai.APITimeoutError):
            return f"no answer within {self.settings.timeout:g} s (env.grounding.timeout)"
        if isinstance(error.__cause__, NoCompletion):
            return f"its reply is not a chat completion: {self.excerpt(str(error.__cause__))}"
        return f"the connection failed with {self.excerpt(str(error.__cause__ or error))}"

    def _refusal(self, status: int, body: str) -> str:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # their bodies often quote a part of the key
            variable = self.settings.key_variable
            remedy = f"Check the key in {variable}" if variable else "Name a key in env.grounding.key_variable"
            return f"HTTP {status}. {remedy}"
        if status < HTTPStatus.BAD_REQUEST:
            return f"HTTP {status}. Redirects are not followed: name the final address"
        refusal = f"HTTP {status}, {self.excerpt(body)}"
        named = [f"env.grounding.parameters.{name}=null" for name in self._parameters if name in body]
        if named and status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
            return f"{refusal}. To leave out what the model refuses, set {' '.join(named)}"
        return refusal

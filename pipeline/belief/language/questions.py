"""Reading by a local model: one short question for each atom, since small models cannot write JSON."""

import re
import time
from functools import cached_property
from typing import Any

from pipeline.belief.cache import Cache
from pipeline.belief.language.passages import Passage, Reader, Reading, Statement, Topic, mentions
from pipeline.belief.pretrained import loading, running, stamp
from pipeline.belief.settings import GroundingSettings
from pipeline.errors import EnvironmentFault

KEY = "env.grounding.model"
MOST_CONTEXT = 1_000
"""Characters, so that a question fits the 512 tokens of a small model."""
ANSWER_TOKENS = {"flag": 2, "number": 6, "entity": 10}
UNSTATED = "unknown"
QUESTIONS = {
    "flag": '{context}\n\nAccording to the text, is it true that "{claim}"? Answer yes, no or unknown.',
    "number": '{context}\n\nAccording to the text, which number completes "{claim} ..."? Answer a number or unknown.',
    "entity": '{context}\n\nAccording to the text, what completes "{claim} ..."? Answer a name or unknown.',
}


class LocalModel:
    """A causal or sequence-to-sequence model, decoded greedily. The first prompt that is not cached loads it."""

    def __init__(self, settings: GroundingSettings) -> None:
        self.name = str(settings.model)
        self.timeout = settings.timeout
        self._cache = Cache("answers", self.name, stamp(self.name, KEY), ANSWER_TOKENS)

    def answer(self, prompt: str, tokens: int) -> str:
        """The model's reply, of at most `tokens` tokens, from the cache if it is there."""
        if (stored := self._cache.get(prompt)) is None:
            stored = self._generate(prompt, tokens).encode()
            self._cache.put(prompt, stored)
        return stored.decode(errors="replace")

    def _generate(self, prompt: str, tokens: int) -> str:
        tokenizer, model = self._loaded
        with running():
            began = time.monotonic()
            if tokenizer.chat_template:
                chat = [{"role": "user", "content": prompt}]
                inputs = tokenizer.apply_chat_template(
                    chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
                )
            else:
                inputs = tokenizer(prompt, return_tensors="pt")
            limits = {"max_new_tokens": tokens, "max_time": self.timeout}
            output = model.generate(**inputs, **limits, do_sample=False, num_beams=1)[0]
            if time.monotonic() - began > self.timeout:
                raise EnvironmentFault(f"{self.name} gave no answer within {self.timeout:g} s (env.grounding.timeout)")
            start = 0 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
            return tokenizer.decode(output[start:], skip_special_tokens=True)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        with loading(self.name, KEY):
            from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

            # Without `trust_remote_code=False`, the library would offer to run a model's own code.
            config = AutoConfig.from_pretrained(self.name, trust_remote_code=False)
            kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
            tokenizer = AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
            model = kind.from_pretrained(self.name, trust_remote_code=False).float()
            model.generation_config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id
            return tokenizer, model


class Questioner(Reader):
    """A reader that asks a local model one question for each atom."""

    def __init__(self, settings: GroundingSettings) -> None:
        self._model = LocalModel(settings)
        self.name = self._model.name

    def read(self, passage: Passage) -> Reading:
        statements = []
        answer = ""
        for (subject, relation), topic in passage.topics.items():
            prompt = QUESTIONS[topic.type].format(context=_context(passage, subject), claim=f"{subject} {topic.phrase}")
            answer = self._model.answer(prompt, ANSWER_TOKENS[topic.type]).strip().lower()
            if not answer.startswith(UNSTATED):
                statements.append(Statement(subject, relation, _value(answer, topic, passage)))
        reading = passage.sift(statements, len(statements))
        if reading.discarded == len(passage.topics):
            return reading._replace(fault=f"{answer!r} does not answer the question")
        return reading


def _context(passage: Passage, subject: str) -> str:
    """The lines that mention the subject. A small model reads them better than the whole, and they recur."""
    lines = [line.strip() for line in passage.text.splitlines() if mentions(line, subject)]
    return ("\n".join(lines) or passage.text)[:MOST_CONTEXT]


def _value(answer: str, topic: Topic, passage: Passage) -> bool | float | str | None:
    if topic.type == "flag":
        word = re.match(r"(yes|no)\b", answer)
        return word and word[1] == "yes"
    if topic.type == "number":
        number = re.match(r"-?\d+(\.\d+)?", answer)
        return number and float(number[0])
    return max((name for name in passage.entities if mentions(answer, name)), key=len, default=None)

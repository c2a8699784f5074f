"""A language model's precision and recall against the parser: `python -m benchmarks.grounding --help`.

The expert plays under the parser, and the model reads a random sample of the distinct texts that were shown.
Only atoms that hold count: most flags are false, so agreeing on those would flatter a model that says no to all.
An atom is right if the parser believes it after the same text. The parser's atoms to find are those that it wrote
for that text, of the stated relations, whether or not the text names their subject.
"""

import argparse
import copy
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

from pipeline.belief.atoms import Belief
from pipeline.belief.environment import BeliefEnvironment
from pipeline.belief.game import Act, Game, Result
from pipeline.belief.language.grounding import Grounder, atoms_of
from pipeline.belief.language.passages import Passage, Reading, Statement, passage_of
from pipeline.belief.settings import GroundingSettings
from pipeline.belief.tables import NOBODY, Source
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.evaluation.seeds import evaluation_seeds, validation_seeds

GAMES = ("minihack", "nethack", "scienceworld")
EPISODES, DECISIONS, TEXTS = 18, 60, 20


@dataclass(frozen=True)
class Sample:
    passage: Passage
    belief: Belief
    parsed: set[tuple[int, str]]


class Recorder(Grounder):
    """Leaves the belief to the parser, and keeps each text with what the parser made of it."""

    def __init__(self, environment: BeliefEnvironment, settings: GroundingSettings) -> None:
        super().__init__(environment.graph, settings)
        self.samples: dict[str, Sample] = {}
        self._before: np.ndarray | None = None

    def perform(self, game: Game, act: Act) -> Result:
        self._before = game.belief.atoms.copy()
        return game.perform(act)

    def ground(self, game: Game, tally: Counter[str]) -> None:
        belief, before, self._before = game.belief, self._before, None
        game.ground()
        written = self.stated & (belief.atoms["source"] == Source.SEEN)
        if before is not None:  # and else the episode has just begun
            written &= (belief.atoms["time"] != before["time"]) | (belief.atoms["value"] != before["value"])
        parsed = {
            (atom.entity, atom.relation)
            for atom in belief
            if written[atom.entity, belief.column(atom.entity, atom.relation)] and _holds(belief, *atom[:3])
        }
        passage = passage_of(game.text(), belief)
        if passage.text and (parsed or passage.topics) and passage.text not in self.samples:
            self.samples[passage.text] = Sample(passage, _frozen(belief), parsed)


def _frozen(belief: Belief) -> Belief:
    frozen = copy.copy(belief)
    frozen.atoms, frozen.alive, frozen.names = belief.atoms.copy(), belief.alive.copy(), list(belief.names)
    return frozen


def _holds(belief: Belief, entity: int, relation: str, value: float) -> bool:
    return value != (NOBODY if belief.kinds.refers[entity, belief.column(entity, relation)] else 0)


def record(game: str, settings: GroundingSettings, seeds: np.ndarray, texts: int) -> tuple[Recorder, list[Sample]]:
    environment = load_environment(compose_config([f"experiment={game}", "env.text.encoder=hashed"]).env)
    assert isinstance(environment, BeliefEnvironment)
    recorder = environment.grounder = Recorder(environment, settings)
    episode = environment.make_episode()
    try:
        for seed in seeds.tolist():
            episode.begin(seed)
            for _ in range(DECISIONS):
                episode.play(episode.game.advise(episode.gate))
                if episode.game.over or episode.out_of_steps:
                    break
    finally:
        episode.game.close()
    samples = list(recorder.samples.values())
    return recorder, [samples[at] for at in np.random.default_rng(0).permutation(len(samples))[:texts]]


def score(samples: list[Sample], readings: list[Reading]) -> dict[str, float]:
    tally = Counter[str]()
    for sample, reading in zip(samples, readings, strict=True):
        belief = sample.belief
        tally.update(parser_atoms=len(sample.parsed), discarded=reading.discarded)
        for (entity, relation), value in atoms_of(reading, sample.passage, belief).items():
            if _holds(belief, entity, relation, value):
                atom = belief.atoms[entity, belief.column(entity, relation)]
                right = bool(atom["confidence"] >= belief.settings.known and atom["value"] == np.float32(value))
                tally.update(model_atoms=1, right=right, found=right and (entity, relation) in sample.parsed)
    return {
        "precision": tally["right"] / max(tally["model_atoms"], 1),
        "recall": tally["found"] / max(tally["parser_atoms"], 1),
    } | {name: tally[name] for name in ("model_atoms", "parser_atoms", "discarded")}


def _yes_to_all(passage: Passage) -> Reading:
    return Reading([Statement(*about, True) for about, topic in passage.topics.items() if topic.type == "flag"], 0)


def measure_game(game: str, settings: GroundingSettings, seeds: np.ndarray, texts: int) -> dict[str, float]:
    recorder, samples = record(game, settings, seeds, texts)
    began = time.process_time()
    readings = [recorder.reader.read(one.passage) if one.passage.topics else Reading([], 0) for one in samples]
    seconds = time.process_time() - began
    chance = score(samples, [_yes_to_all(sample.passage) for sample in samples])
    return (
        score(samples, readings)
        | {f"yes_to_all_{name}": chance[name] for name in ("precision", "recall")}
        | {"texts": len(samples), "questions": sum(len(sample.passage.topics) for sample in samples)}
        | {"cpu_seconds": seconds}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google/flan-t5-small")
    parser.add_argument("--endpoint")
    parser.add_argument("--key-variable")
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--texts", type=int, default=TEXTS)
    parser.add_argument("--validation", action="store_true", help="play validation seeds, to tune prompts")
    given = parser.parse_args()
    named = {name: getattr(given, name) for name in ("model", "endpoint", "key_variable")}
    seeds = (validation_seeds if given.validation else evaluation_seeds)(EPISODES)
    for game in given.games:
        for name, value in measure_game(game, GroundingSettings(source="both", **named), seeds, given.texts).items():
            print(f"{game}_{name:<32}{value:>10,.3f}", flush=True)


if __name__ == "__main__":
    main()

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from pipeline.belief.cache import VARIABLE, Cache
from pipeline.belief.settings import TextSettings
from pipeline.belief.text import load_encoder
from pipeline.errors import InputError
from tests.belief.vault import Table

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["a living thing", "frog", "metal pot", "the door to the greenhouse, which is at the end of the hall, is open"]
pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture(scope="module")
def reference():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MODEL, device="cpu")


def encoder(name=MODEL):
    return load_encoder(TextSettings(encoder=name))


def test_vectors_are_the_models_own_and_carry_meaning(reference):
    vectors = encoder().encode(TEXTS)
    assert vectors == pytest.approx(reference.encode(TEXTS, normalize_embeddings=True), abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]


def test_a_vector_depends_neither_on_its_batch_nor_on_the_training_loop(cache, monkeypatch):
    together = encoder().encode(TEXTS)
    monkeypatch.setenv(VARIABLE, str(cache / "other"))
    state = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16):
        alone = encoder().encode(TEXTS[1:2])
    assert (alone == together[1]).all()
    assert torch.equal(torch.get_rng_state(), state)


def test_a_warm_cache_needs_no_library_and_a_new_text_says_what_to_install(monkeypatch):
    cold = encoder().encode(TEXTS)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert (encoder().encode(TEXTS) == cold).all()
    with pytest.raises(InputError, match=r'pip install "maskwright\[text\]"'):
        encoder().encode(["something new"])


def test_damaged_entries_are_made_again(cache):
    model = encoder()
    cold = model.encode(TEXTS)
    for number, path in enumerate(path for path in cache.rglob("*") if path.is_file()):
        path.write_bytes(path.read_bytes()[: number * 301])
    assert (model.encode(TEXTS) == cold).all()


def test_a_name_that_now_means_another_model_is_refused(cache):
    encoder()
    (probe,) = (path for path in cache.rglob("*") if path.is_file())
    probe.write_bytes(np.frombuffer(probe.read_bytes(), "<f4")[::-1].tobytes())
    with pytest.raises(InputError, match="has changed since its cache was made"):
        encoder().encode(TEXTS)


def test_a_wider_model_in_a_folder_is_only_a_change_of_config(reference, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    SentenceTransformer(modules=[*list(reference)[:2], Dense(384, 1_024)]).save(str(tmp_path / "wide"))
    table = Table(text={"encoder": str(tmp_path / "wide")})
    table.play("pockets")
    fields = table.env.spec.observations.split(table.env.observe().observation.features)
    assert (fields["goal"].shape, fields["belief"].shape) == ((1, 1_024), (1, 256))
    assert np.linalg.norm(fields["goal"]) == pytest.approx(1, abs=1e-5)


def test_a_folder_that_is_missing_or_holds_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"env\.text\.encoder: the folder .*absent does not exist"):
        encoder(str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"env\.text\.encoder: cannot load"):
        encoder(str(tmp_path))


def test_readers_beside_writers_see_whole_entries():
    answers = [bytes([number]) * 100_000 for number in range(4)]

    def write_and_read(answer):
        cache = Cache("test", "model")
        cache.put("text", answer)
        return cache.get("text")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, answers * 25)) <= set(answers)
    assert Cache("test", "model", "another state").get("text") is None


def test_a_cache_that_cannot_be_written_says_how_to_move_it(cache):
    cache.write_text("a file in the way")
    with pytest.raises(InputError, match=f"Set {VARIABLE}"):
        Cache("test", "model").put("text", b"answer")

"""Records, and the terminal table that writes them."""

import io
import json
import re

import numpy as np
import pytest

from pipeline.errors import InputError
from pipeline.games.mahjong import Mahjong, MahjongSettings, Rules, replay_record
from pipeline.games.mahjong.batch import as_picks
from tests.mahjong.driving import dealt, play_out


def recorded(seed=5, **settings):
    batch = dealt(1, seed, **settings)
    picks = np.stack([as_picks(actions)[0] for actions in play_out(batch, np.random.default_rng(0), 0.9)])
    return Mahjong(batch.settings).record(seed, picks), batch


@pytest.mark.parametrize("settings", [{}, {"layout": 211}, {"rules": Rules(payment_cap=20, minimum_payment=0)}])
def test_a_record_replays_exactly(settings, tmp_path):
    record, batch = recorded(**settings)
    (tmp_path / "hand.json").write_text(json.dumps(record))
    assert any(record["payments"])
    assert record["payments"] == batch.results([0]).scores[0].tolist()
    assert replay_record(tmp_path / "hand.json").draw(0) == batch.draw(0)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda record: record.pop("format"), "no maskwright-mahjong file"),
        (lambda record: record.update(format_version=2), "version 2"),
        (lambda record: record.pop("dealer"), "record.dealer"),
        (lambda record: record.update(dealer=4), "dealer must be a seat"),
        (lambda record: record["wall"].pop(), "136 tiles"),
        (lambda record: record.update(wall=["1m"] * 136), "136 of 1m"),
        (lambda record: record.update(wall=["0z"] * 136), "no tile"),
        (lambda record: record["actions"][0].update(action="PASS"), "actions.0: 'PASS' is not legal"),
        (lambda record: record["actions"][3].update(seat=7), "actions.3: seat . is to act"),
        (lambda record: record["actions"].append(record["actions"][0]), "already over"),
        (lambda record: record["actions"].pop(), "an unfinished hand"),
        (lambda record: record.update(payments=[1, -1, 0, 0]), "but its actions give"),
    ],
)
def test_a_bad_record_names_its_fault(edit, cause):
    record, _ = recorded()
    edit(record)
    with pytest.raises(InputError, match=cause):
        replay_record(record)


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "cannot read"), ("[]", "no maskwright-mahjong"), (" " * 2**21, "bytes")], ids=len
)
def test_a_bad_file_is_refused(text, cause, tmp_path):
    (tmp_path / "hand.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        replay_record(tmp_path / "hand.json")


def last_legal(timestep):
    assert not timestep.observation.features[0, REVEALED]
    weights = timestep.action_mask.legal.ravel() * np.arange(1, 146)
    return weights / weights.sum()


REVEALED = dealt(1).spec.observations.split(np.arange(10_000)[None])["revealed"].item()


def sit(path, seat=0, **settings):
    Mahjong(MahjongSettings(**settings)).play(last_legal, seed=3, seat=seat, record_path=path)
    return json.loads(path.read_text())


def test_a_person_plays_a_whole_hand(monkeypatch, capsys, tmp_path):
    def first_move():
        return re.findall(r"Moves: ([^,\n]+)", capsys.readouterr().out)[-1].upper()

    monkeypatch.setattr("builtins.input", first_move)
    record = sit(tmp_path / "hand.json", seat=1, training_phase=1)
    assert "Payments: Seat 0" in capsys.readouterr().out
    assert replay_record(record).results([0]).scores[0].tolist() == record["payments"]
    assert sum(move["seat"] == 1 for move in record["actions"]) > 10


def test_typos_advice_and_the_end_of_input(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("[/bold] 0x\n\n?\n"))
    record = sit(tmp_path / "hand.json")
    shown = capsys.readouterr().out
    assert "'[/bold] 0x' is not one move" in shown
    assert len(re.findall(r"\d%", shown)) >= 2
    assert "You left the table" in shown
    assert not re.search(r"Seat \d: (\S+ ){12}", shown)
    assert record["payments"] is None
    assert replay_record(record).games["actor"][0] == 0


def test_a_bad_seat_or_path_is_refused_before_play(tmp_path, capsys):
    (tmp_path / "file").touch()
    for path, seat in ((tmp_path / "hand.json", 4), (tmp_path, 0), (tmp_path / "file" / "hand.json", 0)):
        with pytest.raises(InputError):
            sit(path, seat)
    assert capsys.readouterr().out == ""

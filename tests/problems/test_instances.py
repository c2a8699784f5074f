"""Named instances, of one size or several."""

import csv
import shutil
from pathlib import Path

import pytest

import maskwright
from pipeline.cli import main
from pipeline.envs.external import wrap
from pipeline.envs.external.instance_files import read_references
from pipeline.evaluation.instances import as_csv
from tests.problems.toys import QUICK, Queue, play, smith, write_queues
from tests.workflow.runs import read


@pytest.mark.parametrize("argument", [None, "path"])
def test_each_split_plays_its_own_files_of_any_size_and_each_test_instance_gets_a_row(workdir, argument):
    write_queues("train", 6, 8, 6, 7)
    write_queues("held", 9, 9, seed=1)
    tests = write_queues("test", 12, 5, 8, seed=2)
    optima = [play(Queue(path=path), smith) for path in tests]
    Path("best.csv").write_text(f"instance,cost\nq0,{optima[0] / 2}\nq2,{optima[2]}\n")
    instances = {"train": "train", "validation": ["held/q0.txt", "held/q1.txt"], "test": "test/*.txt"}
    env = {"instances": instances | {"argument": argument, "reference": "best.csv"}, "kwargs": {"idles": True}}
    config = QUICK | {"env": env | {"objective": "cost", "minimise": True}, "search.beam": 2, "collect.episodes": 8}
    config["checks"] = QUICK["checks"] | {"deterministic": True}
    result = maskwright.train(Queue, 512, expert=smith, config=config, out_dir="out", verbose=False)

    rows = list(csv.DictReader(Path("out/instances.csv").read_text().splitlines()))
    assert [(row["instance"], float(row["expert"]), row["expert_gap"]) for row in rows] == list(
        zip(("q0", "q1", "q2"), optima, ("1.0", "", "0.0"), strict=True)
    )
    assert (result.metrics["expert"]["gap"], result.metrics["search"]["episodes"]) == (0.5, 3)
    assert [float(row["ppo"]) for row in rows] == [
        play(Queue(path=path, idles=True), result.policy.act) for path in tests
    ]
    held = [play(Queue(path=f"held/q{index}.txt", idles=True), result.policy.act) for index in (0, 1)]
    assert result.metrics["ppo"]["validation_score"] == -sum(held) / 2
    assert "The gap covers the 2 of 3 instances" in Path("out/report.html").read_text()
    assert "+100.0%" in Path("out/report.html").read_text()

    assert main(["plan", "policy=out/policy", "search.beam=2", "out_dir=plans"]) == 0
    actions = iter(read("plans/q1.json")["actions"])
    assert play(Queue(path=tests[1], idles=True), lambda *_: next(actions)) == float(rows[1]["search"])


def test_instances_that_two_splits_share_are_reported(workdir):
    write_queues("train", 6, 6)
    write_queues("test", 6, seed=1)
    shutil.copy("train/q1.txt", "test/copy.txt")
    notes = wrap(Queue, instances={"train": "train", "validation": "test/q0.txt", "test": "test"}).notes
    assert notes == (
        "1 of the test instances are also in train, so not unseen: copy.txt.",
        "1 of the test instances are also in validation, so not unseen: q0.txt.",
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"env.instances.test": "tset"}, "no file matches tset"),
        ({"env.instances.test": "test", "policy.item_table": "none"}, "test instances have other spaces"),
        ({"env.instances.test": ["test", "broken.txt"]}, "broken.txt"),
        ({"env.instances.test": "broken.txt"}, "broken.txt"),
        ({"env.instances.reference": "broken.txt"}, "needs instances"),
    ],
)
def test_instances_that_cannot_be_played_are_refused_before_any_work(workdir, changes, cause):
    write_queues("test", 8)
    Path("broken.txt").write_text("1 two")
    with pytest.raises(maskwright.InputError, match=cause):
        maskwright.train(Queue, config=QUICK | changes, out_dir="out", verbose=False)
    assert not Path("out").exists()


def test_an_environment_that_ignores_the_file_is_refused(workdir):
    class Deaf(Queue):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed)

    write_queues("test", 8)
    with pytest.raises(maskwright.InputError, match="ignores reset"):
        wrap(Deaf, instances={"test": "test"}).split("test")


FILES = [Path("in/ta01.txt"), Path("in/ta02.txt")]


@pytest.mark.parametrize(
    "text",
    [
        "ta01,1231\nta02,12.5",
        "\ufeffBest known\r\n\r\nName;Value\r\nTA01;1231\r\n;\r\nTA02;12,5\r\n",
        'ta01.txt\t1231\t\nta99\t7\nta02.txt\t"12.5"',
        "  ta01   1231\n  ta02   12.5\n",
    ],
)
def test_references_are_read_as_users_save_them(tmp_path, text):
    (tmp_path / "best.csv").write_text(text)
    assert read_references(tmp_path / "best.csv", FILES) == dict(zip(FILES, (1231, 12.5), strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,low,high\nta01,1200,1231", "line 2: expected a name and one value"),
        ('ta01,"1,231"', "decimals or thousands"),
        ("ta01,soon", "is no number"),
        ("ta01,inf", "is no number"),
        ("ta01,1\nta01,2", "line 2: ta01 has another value"),
        ("la01,666", "such as ta01"),
    ],
)
def test_an_ambiguous_reference_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "best.csv").write_text(text)
    with pytest.raises(maskwright.InputError, match=cause):
        read_references(tmp_path / "best.csv", FILES)


def test_a_name_stays_text_in_a_spreadsheet():
    assert as_csv([{"instance": "=1+1", "ppo": -2.0}]) == "instance,ppo\n'=1+1,-2.0\n"

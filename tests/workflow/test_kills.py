"""SIGKILL at random moments. `MASKWRIGHT_FULL_SAMPLES=1` kills each experiment twenty times, across all stages."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pytest

from pipeline.workflow.stages import STAGES
from tests.workflow.runs import (
    SHORT_CITY,
    curve,
    history,
    mlflow_runs,
    results,
    start,
    statuses,
    wait_for,
    wait_for_death,
)

KILLS = 20 if os.environ.get("MASKWRIGHT_FULL_SAMPLES") == "1" else 2
KILLS_A_RUN = 4
STARTING_SECONDS = 2
NAMES = [stage.name for stage in STAGES]
TRAINING = ["ppo={total_steps:1200,num_envs:10,num_steps:15,validations:4}", "out_dir=out"]
EXPERIMENTS = {
    "city": [*SHORT_CITY, "evaluation.bound_episodes=1", "policy.recurrent=true"],
    "mahjong": [
        "experiment=mahjong",
        "ppo.group_size=1",  # the harder case: hands are under way at every checkpoint
        "ppo.opponents={latest:1,past:1,expert:1,random:1,snapshot_every:2}",
    ],
}
SAMPLED = ["checks.deterministic=false", "mask_regression.lockstep_steps=50", "evaluation.episodes=2"]
"""The small sample leaves out the slowest checks."""


def progress():
    path = Path("out/.progress.json")
    return json.loads(path.read_text()) if path.exists() else {"stages": {}, "state": "open"}


def kill_in(process, stage, delay):
    """The last stage that had begun when it died, or None if it finished first."""
    wait_for(lambda: stage is None or stage in progress()["stages"] or process.poll() is not None)
    time.sleep(delay)
    process.kill()
    assert process.wait() in (0, -9), Path("log.txt").read_text()
    time.sleep(0.1)  # the signal's way to the fork
    wait_for_death("out")
    return None if progress()["state"] == "finished" else ["start", *progress()["stages"]][-1]


def plan_kills(rng):
    """The stages to aim at, in runs. The full sample aims at every one, and at the start, before it repeats any."""
    aims = [None, *NAMES, "train", "train"] if KILLS > 2 else ["train", rng.choice(NAMES[:6])]
    order = [None, *NAMES].index
    while True:
        shuffled = [aims[index] for index in rng.permutation(len(aims))]
        for first in range(0, len(aims), KILLS_A_RUN):
            yield sorted(shuffled[first : first + KILLS_A_RUN], key=order)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_a_killed_run_ends_as_an_undisturbed_one_does(quick, warm, monkeypatch, empty_store, experiment):
    command = [*EXPERIMENTS[experiment], *TRAINING, *(SAMPLED if KILLS <= 2 else ())]
    assert start(*command).wait() == 0, Path("log.txt").read_text()
    expected, (_, (whole, *stages)) = results("out"), mlflow_runs()
    seconds = {stage.info.run_name: (stage.info.end_time - stage.info.start_time) / 1000 for stage in stages}
    rng, struck = np.random.default_rng(len(experiment)), []

    for trial, aims in enumerate(plan_kills(rng)):
        if len(struck) >= KILLS:
            break
        folder = quick / str(trial)
        folder.mkdir() if KILLS > 2 else empty_store(folder)
        monkeypatch.chdir(folder)
        for stage in aims:
            if progress()["state"] == "open":
                # A stage that has begun before is reached again only after the process has started.
                starting = 0 if stage and stage not in progress()["stages"] else STARTING_SECONDS
                struck += filter(
                    None, [kill_in(start(*command), stage, rng.uniform(0, starting + seconds.get(stage, 0)))]
                )
        assert progress()["state"] == "finished" or start(*command).wait() == 0, Path("log.txt").read_text()

        assert results("out") == expected
        assert statuses() == ["FINISHED"] * 9
        client, (parent, *_) = mlflow_runs()
        assert parent.data.metrics == whole.data.metrics
        assert history(client, mlflow_runs(stage="train")[1][0], "approx_kl") == curve("out", "approx_kl")
        assert not [path for path in folder.rglob(".*") if path.suffix in (".new", ".old")]
    print(f"{experiment}: killed in {struck}")

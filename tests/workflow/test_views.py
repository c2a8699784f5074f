"""The links into MLflow's UI."""

import json
import re

import pytest

from pipeline.tracking.store import Store
from pipeline.tracking.views import differing_settings, ui_address
from tests.workflow.coin import COIN
from tests.workflow.runs import run


def test_a_run_prints_a_link_to_the_scores_the_verdict_and_the_settings_that_differ(quick, capsys):
    assert run(*COIN, "ppo.lr=0.01", "out_dir=a") == run(*COIN, "ppo.lr=0.02", "out_dir=b") == 0
    link = r"http://127.0.0.1:5000/#/experiments/(\d+)/runs\?workflowType=machine_learning&viewStateShareKey=(\S+)"
    experiment, key = re.findall(link, capsys.readouterr().out)[-1]
    client = Store().client
    view = json.loads(client.get_experiment(experiment).tags[f"mlflow.sharedViewState.{key}"])
    assert view["selectedColumns"][0] == "metrics.`ppo.mean`"
    assert [name for name in view["selectedColumns"] if "metrics" not in name] == ["params.`ppo.lr`", "tags.`checks`"]
    listed = client.search_runs([experiment], view["searchFilter"])
    assert [each.data.params["ppo.lr"] for each in listed] == ["0.02", "0.01"]
    assert {each.data.tags["checks"] for each in listed} <= {"passed", "warning"}


def test_settings_that_follow_from_the_experiment_are_left_out():
    city = {"experiment": "city", "seed": "0", "env.months": "24", "ppo.lr": "1", "out_dir": "a"}
    runs = [city, city | {"ppo.lr": "2", "out_dir": "b"}, {"experiment": "gym", "seed": "0", "ppo.lr": "3"}]
    assert differing_settings(runs) == ["experiment", "ppo.lr"]
    assert differing_settings(runs[:1]) == differing_settings([]) == []


@pytest.mark.parametrize(
    ("uri", "address"),
    [
        ("sqlite:///mlflow.db", "http://127.0.0.1:5000"),
        ("https://me:secret@mlflow.example:8080/team/", "https://mlflow.example:8080/team"),
    ],
)
def test_a_link_leads_to_the_stores_own_ui_and_holds_no_password(uri, address):
    assert ui_address(uri) == address

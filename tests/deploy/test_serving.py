"""The requests that MLflow's scoring server takes, through the function that answers them."""

import json
from copy import deepcopy
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

import pipeline
from pipeline.deploy import mlflow_model
from pipeline.envs.external import wrap
from tests.deploy.test_taking_away import untrained
from tests.docs.pages import blocks
from tests.release.uses import decisions

pytestmark = pytest.mark.usefixtures("released")


def server_of(folder):
    """A function from a request's JSON to the reply's."""
    mlflow.pyfunc.save_model("model", loader_module=mlflow_model.__name__, data_path=folder, pip_requirements=[])
    model = mlflow.pyfunc.load_model("model")

    def post(request):
        body = json.dumps(request, default=lambda array: array.tolist())
        return json.loads(invocations(body, "application/json", model, None).response)

    return post


def test_the_manuals_request_is_answered_and_a_table_is_refused_with_the_remedy():
    untrained(wrap("Taxi")).save(Path("taxi"))
    post = server_of("taxi")
    [request] = [json.loads(text) for language, text in blocks("deployment.md") if language == "json"]
    assert post(request) == {"predictions": pipeline.load_policy("taxi").act(**request["inputs"])}
    with pytest.raises(MlflowException) as refusal:
        post({"dataframe_records": [request["inputs"]]})
    assert refusal.value.get_http_status_code() == 400
    assert "inputs" in refusal.value.serialize_as_json()


@pytest.mark.parametrize("name", ["plain", "recurrent", "picks"])
def test_nested_observations_masks_seats_and_lists_are_served(name):
    post = server_of(f"policies/{name}")
    played = list(map(deepcopy, decisions(name, pipeline.load_policy(f"policies/{name}"), greedy=True)))
    requests = [
        {"observation": observation, "mask": mask, "seat": "player", "reset": step == 0}
        for step, observation, mask, _ in played
    ]
    actions = [np.asarray(action).tolist() for *_, action in played]
    assert [post({"inputs": {"request": request}})["predictions"] for request in requests] == actions
    if name != "recurrent":  # whose observation is a tuple of parts that differ in shape
        assert post({"inputs": requests}) == {"predictions": actions}
        assert post({"inputs": requests[0]}) == {"predictions": actions[0]}

"""A policy as an MLflow `pyfunc` model. It carries this package's code, and nothing in it is pickled."""

import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.settings import require

if TYPE_CHECKING:
    from pipeline.tracking import RunLog

REQUIREMENTS = ("gymnasium", "numba", "numpy", "pydantic", "rich", "safetensors", "torch")


def log_policy(log: "RunLog", folder: Path) -> None:
    """It then loads from `runs:/<run id>/model`."""
    if not log.tracker.enabled:
        return
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model"
        mlflow.pyfunc.save_model(
            model,
            loader_module=__name__,
            data_path=str(folder),
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
        log.artifact(model)


class PolicyModel:
    def __init__(self, folder: str) -> None:
        from pipeline.deploy.policy import load_policy

        self.policy = load_policy(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """Takes a dict of `observation` and `mask`, with `seat` and `reset` if needed, or a list of such dicts."""
        if isinstance(model_input, list):
            return [self.predict(entry) for entry in model_input]
        if isinstance(model_input, Mapping) and set(model_input) == {"request"}:  # MLflow leaves an inner dict alone
            return self.predict(_unboxed(model_input["request"]))
        require(
            isinstance(model_input, Mapping) and {"observation", "mask"} <= set(model_input),
            "the model takes a dict with an observation and a mask, or a list of them. "
            'Send a scoring server JSON of the form {"inputs": {"observation": ..., "mask": ...}}',
        )
        request = {key: _unboxed(value) for key, value in model_input.items()}
        if request.get("reset"):
            self.policy.reset()
        return self.policy.act(request["observation"], request["mask"], seat=request.get("seat", 0))


def _unboxed(value: Any) -> Any:
    """The scoring server makes an array of every value in a request, even of a dict, a name or a null."""
    return value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _load_pyfunc(data_path: str) -> PolicyModel:
    """MLflow calls this by name."""
    return PolicyModel(data_path)

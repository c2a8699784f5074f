"""Maskwright: reinforcement learning where most actions are illegal most of the time.

    result = maskwright.train(MyEnv)
    action = result.policy.act(observation, mask)

This package is the public interface, and `pipeline` its implementation. Each name is imported when it is first used.
"""

from typing import TYPE_CHECKING

from pipeline.lazy import exported

if TYPE_CHECKING:
    from pipeline.checks.testing import assert_valid
    from pipeline.deploy.policy import Policy, load_policy
    from pipeline.envs.external.pick_space import PickSpace
    from pipeline.errors import CheckFailed, EnvironmentFault, InputError
    from pipeline.learn.auxiliary import AuxiliaryLoss
    from pipeline.library.calls import check, evaluate, plan, tournament, train
    from pipeline.library.results import CheckResult, TrainResult
    from pipeline.library.searcher import Searcher
    from pipeline.search.solutions import Solution

__all__ = [
    "AuxiliaryLoss",
    "CheckFailed",
    "CheckResult",
    "EnvironmentFault",
    "InputError",
    "PickSpace",
    "Policy",
    "Searcher",
    "Solution",
    "TrainResult",
    "assert_valid",
    "check",
    "evaluate",
    "load_policy",
    "plan",
    "tournament",
    "train",
]
__getattr__ = exported(
    "pipeline",
    {
        "AuxiliaryLoss": "learn.auxiliary",
        "CheckFailed": "errors",
        "CheckResult": "library.results",
        "EnvironmentFault": "errors",
        "InputError": "errors",
        "PickSpace": "envs.external.pick_space",
        "Policy": "deploy.policy",
        "Searcher": "library.searcher",
        "Solution": "search.solutions",
        "TrainResult": "library.results",
        "assert_valid": "checks.testing",
        "check": "library.calls",
        "evaluate": "library.calls",
        "load_policy": "deploy.policy",
        "plan": "library.calls",
        "tournament": "library.calls",
        "train": "library.calls",
    },
    __name__,
)


def __dir__() -> list[str]:
    return __all__

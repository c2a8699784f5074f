"""Errors that the command line shows as a short message, with no traceback."""

from typing import Any


class MaskwrightError(Exception):
    """Its text gives the cause and, where there is one, the remedy."""

    exit_status = 2


class InputError(MaskwrightError, ValueError):
    """A setting, file or argument cannot be used."""


class EnvironmentFault(MaskwrightError):
    """An environment raised, hung, or broke the contract."""

    exit_status = 1

    episode: tuple[int, Any] | None = None
    """Where it is known: the seed and the picks, int64 [steps, K, 2], that lead to the fault. The last step fails."""

    policy: Any = None
    """From `maskwright.train`: the best `Policy` up to the fault, if training had begun."""


class ContractViolation(EnvironmentFault):
    """An observation, mask or reward is not what the environment's spaces promise."""

    waiver: str | None = None
    """The override under which the run could go on, if there is one."""


class EmptyMaskError(EnvironmentFault):
    """A pick is required and nothing is legal."""


class IllegalActionError(EnvironmentFault, ValueError):
    """An action outside the mask was played."""


class CheckFailed(MaskwrightError, AssertionError):
    """A check failed, so nothing may be trained."""

    exit_status = 1

"""Errors that the command line shows as a short message, with no traceback."""


class MaskwrightError(Exception):
    """Its text gives the cause and, where there is one, the remedy."""

    exit_status = 2


class InputError(MaskwrightError, ValueError):
    """A setting, file or argument cannot be used."""


class EnvironmentFault(MaskwrightError):
    """An environment raised, hung, or broke the contract."""

    exit_status = 1


class ContractViolation(EnvironmentFault):
    """An observation, mask or reward is not what the environment's spaces promise."""


class EmptyMaskError(EnvironmentFault):
    """A pick is required and nothing is legal."""


class IllegalActionError(EnvironmentFault, ValueError):
    """An action outside the mask was played."""


class CheckFailed(MaskwrightError, AssertionError):
    """A check failed, so nothing may be trained."""

    exit_status = 1

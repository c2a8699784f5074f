"""Keeps the torch modes of our training loop away from a user's code, which may use torch itself."""

import sys
from contextlib import ExitStack
from typing import Any

AUTOCAST_DEVICES = ("cpu", "cuda", "mps", "xpu")


class UserModes:
    """A context with autocast, inference mode and the flushing of denormals off, and gradients on.

    Code that turns gradients off for good, as inference code does, keeps that choice from one call to the next,
    and it never reaches our side. Torch is not imported for any of this.
    """

    def __init__(self) -> None:
        self._users_grad = True
        self._our_grad = True
        self._undo: ExitStack | None = None

    def __enter__(self) -> None:
        torch = sys.modules.get("torch")
        if torch is None:
            return
        self._our_grad = torch.is_grad_enabled()
        casting = [device for device in AUTOCAST_DEVICES if torch.is_autocast_enabled(device)]
        flushing = sys.float_info.min / 2 == 0
        if casting or flushing or torch.is_inference_mode_enabled():
            self._undo = _switch_off(torch, casting, flushing)
        if torch.is_grad_enabled() != self._users_grad:
            torch.set_grad_enabled(self._users_grad)

    def __exit__(self, *error: object) -> None:
        torch = sys.modules.get("torch")  # the user's code may have just imported it
        if torch is None:
            return
        self._users_grad = torch.is_grad_enabled()
        if self._undo:
            self._undo.close()
            self._undo = None
        if torch.is_grad_enabled() != self._our_grad:
            torch.set_grad_enabled(self._our_grad)


def _switch_off(torch: Any, casting: list[str], flushing: bool) -> ExitStack:
    """Returns what switches them on again."""
    undo = ExitStack()
    for device in casting:
        torch.set_autocast_enabled(device, False)
        undo.callback(torch.set_autocast_enabled, device, True)
    if flushing:
        torch.set_flush_denormal(False)
        undo.callback(torch.set_flush_denormal, True)
    if torch.is_inference_mode_enabled():
        undo.enter_context(torch.inference_mode(False))
    return undo

"""The device and the precision that a run gets on this machine."""

import shutil
import warnings
from dataclasses import dataclass
from typing import Literal

import torch

from pipeline.errors import InputError
from pipeline.learn.settings import TrainerSettings
from pipeline.policy.network import Network
from pipeline.settings import require

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
SMALL_LAYER = 200 * 200


@dataclass(frozen=True)
class Hardware:
    """What a run trains on. `note` says why a GPU was passed over, if one was."""

    device: torch.device
    precision: Precision
    note: str | None = None


def describe_hardware(settings: TrainerSettings, network: Network | None = None) -> Hardware:
    """The device and precision, with `auto` resolved. Raises `InputError` for hardware that cannot be had."""
    device, note = _device_and_note(settings)
    return Hardware(device, choose_precision(settings, device, network), note)


def choose_device(settings: TrainerSettings) -> torch.device:
    """The device alone, as `describe_hardware` chooses it."""
    return _device_and_note(settings)[0]


def choose_precision(settings: TrainerSettings, device: torch.device, network: Network | None = None) -> Precision:
    """The precision. `auto` is bfloat16 where the hardware has it, unless a CPU would gain nothing on `network`."""
    on_gpu = device.type == "cuda"
    if settings.precision == "auto":
        if on_gpu:
            faster = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            faster = torch.cpu._is_avx512_bf16_supported() and not (network and _small(network))
        return "bf16-mixed" if faster else "32-true"
    require(on_gpu or settings.precision != "16-mixed", "trainer.precision=16-mixed needs a GPU: use bf16-mixed")
    return settings.precision


def _device_and_note(settings: TrainerSettings) -> tuple[torch.device, str | None]:
    """Only CUDA counts as a GPU: budgets are tracked in float64, which Apple's MPS lacks."""
    if settings.accelerator == "cpu":
        return torch.device("cpu"), None
    usable, obstacle = _try_cuda()
    if usable:
        count = torch.cuda.device_count()
        require(settings.devices <= count, f"trainer.devices={settings.devices}, but torch sees {count} CUDA devices")
        return torch.device("cuda"), None
    if settings.accelerator == "gpu":
        raise InputError(f"trainer.accelerator=gpu, but {obstacle or 'torch sees no CUDA device'}")
    return torch.device("cpu"), obstacle


def _try_cuda() -> tuple[bool, str | None]:
    """Whether CUDA works and, if the machine has a GPU all the same, the cause and the remedy.

    `is_available` is not enough. It is true for a GPU that this build of torch has no kernels for. Under too old
    a driver it is false, with a warning the first time only, while `device_count` still finds the GPU.
    """
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available() or torch.cuda.device_count():
                _run_kernel()
                return True, None
            causes: list[object] = [warning.message for warning in warned]
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            causes = [*(warning.message for warning in warned), error]
    if causes:
        cause = "; ".join(str(each).strip().partition("\n")[0].rstrip(".") for each in causes)
        return False, (
            f"torch {torch.__version__} cannot use the GPU ({cause}). "
            "Install a build of torch that suits the GPU and its driver, or update the driver"
        )
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        return False, f"torch {torch.__version__} was built without CUDA. Install a CUDA build to use the NVIDIA GPU"
    if torch.backends.mps.is_available():
        return False, "torch sees no CUDA device, and Apple's GPU lacks the float64 that budgets are kept in"
    return False, None


def _run_kernel() -> None:
    torch.ones(1, device="cuda").add(1).item()


def _small(network: Network) -> bool:
    """Whether the network's products take less time than the casts around them would."""
    layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear | torch.nn.Conv2d)]
    return all(isinstance(layer, torch.nn.Linear) and layer.weight.numel() <= SMALL_LAYER for layer in layers)

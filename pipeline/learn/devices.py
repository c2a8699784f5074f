"""What `auto` means on this machine."""

from typing import Literal

import torch

from pipeline.learn.settings import TrainerSettings
from pipeline.policy.network import Network
from pipeline.settings import require

SMALL_LAYER = 200 * 200


def choose_device(settings: TrainerSettings) -> torch.device:
    """Only CUDA counts as a GPU: budgets are tracked in float64, which Apple's MPS lacks."""
    available = torch.cuda.is_available()
    require(available or settings.accelerator != "gpu", "trainer.accelerator=gpu, but torch sees no CUDA device")
    if not available or settings.accelerator == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    require(settings.devices <= count, f"trainer.devices={settings.devices}, but torch sees {count} CUDA devices")
    return torch.device("cuda")


def choose_precision(
    settings: TrainerSettings, device: torch.device, network: Network | None = None
) -> Literal["32-true", "bf16-mixed", "16-mixed"]:
    """`auto` is bfloat16 where the hardware computes in it natively, unless a CPU would gain nothing on `network`."""
    on_gpu = device.type == "cuda"
    if settings.precision != "auto":
        require(
            on_gpu or settings.precision != "16-mixed",
            "trainer.precision=16-mixed needs a GPU: use bf16-mixed",
        )
        return settings.precision
    if on_gpu:
        gains = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        gains = torch.cpu._is_avx512_bf16_supported() and not (network and _small(network))
    return "bf16-mixed" if gains else "32-true"


def _small(network: Network) -> bool:
    """Its products take less time than the casts around them would."""
    layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear | torch.nn.Conv2d)]
    return all(isinstance(layer, torch.nn.Linear) and layer.weight.numel() <= SMALL_LAYER for layer in layers)

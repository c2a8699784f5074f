"""What `auto` means on this machine."""

from typing import Literal

import torch

from pipeline.learn.settings import TrainerSettings
from pipeline.settings import require


def choose_device(settings: TrainerSettings) -> torch.device:
    """Only CUDA counts as a GPU: budgets are tracked in float64, which Apple's MPS lacks."""
    available = torch.cuda.is_available()
    require(available or settings.accelerator != "gpu", "trainer.accelerator=gpu, but torch sees no CUDA device")
    if not available or settings.accelerator == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    require(settings.devices <= count, f"trainer.devices={settings.devices}, but torch sees {count} CUDA devices")
    return torch.device("cuda")


def choose_precision(settings: TrainerSettings, device: torch.device) -> Literal["32-true", "bf16-mixed", "16-mixed"]:
    """`auto` is bfloat16 where the hardware computes in it natively."""
    on_gpu = device.type == "cuda"
    if settings.precision != "auto":
        require(
            on_gpu or settings.precision != "16-mixed",
            "trainer.precision=16-mixed needs a GPU: use bf16-mixed",
        )
        return settings.precision
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
    )
    return "bf16-mixed" if native else "32-true"

"""Which device a run gets, on stand-ins for machines with a GPU."""

import shutil
import warnings

import pytest
import torch

from pipeline.errors import InputError
from pipeline.learn import devices
from pipeline.learn.devices import Hardware, describe_hardware
from pipeline.learn.settings import TrainerSettings

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nCompile with TORCH_USE_CUDA_DSA"


@pytest.fixture
def machine(monkeypatch):
    def stand_in(*, available=False, count=0, warning=None, error=None, cuda_build=True, driver=True):
        def is_available():
            if warning:
                warnings.warn(warning, stacklevel=1)
            return available

        def run_kernel():
            if error:
                raise RuntimeError(error)

        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: cuda_build)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(shutil, "which", lambda name: name if driver else None)
        monkeypatch.setattr(devices, "_run_kernel", run_kernel)

    return stand_in


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"warning": OLD_DRIVER}, "driver on your system is too old"),
        ({"count": 1, "error": OLD_DRIVER}, "driver on your system is too old"),
        ({"available": True, "count": 1, "error": NO_KERNELS}, "no kernel image"),
        ({"cuda_build": False}, "built without CUDA"),
    ],
)
def test_a_gpu_that_cannot_be_driven_is_passed_over_with_the_reason_or_refused(machine, fault, reason):
    machine(**fault)
    hardware = describe_hardware(TrainerSettings())
    assert hardware.device.type == "cpu"
    assert reason in hardware.note
    assert "\n" not in hardware.note
    with pytest.raises(InputError, match=reason):
        describe_hardware(TrainerSettings(accelerator="gpu"))
    assert describe_hardware(TrainerSettings(accelerator="cpu")).note is None


def test_a_working_gpu_is_used(machine):
    machine(available=True, count=1)
    assert describe_hardware(TrainerSettings()) == Hardware(torch.device("cuda"), "bf16-mixed", None)
    with pytest.raises(InputError, match="sees 1 CUDA devices"):
        describe_hardware(TrainerSettings(devices=2))


@pytest.mark.parametrize("cuda_build", [False, True])
def test_hardware_that_is_not_there_is_refused_and_otherwise_not_mentioned(machine, cuda_build):
    machine(cuda_build=cuda_build, driver=False)
    assert describe_hardware(TrainerSettings(precision="32-true")) == Hardware(torch.device("cpu"), "32-true", None)
    with pytest.raises(InputError, match="no CUDA device"):
        describe_hardware(TrainerSettings(accelerator="gpu"))
    with pytest.raises(InputError, match="needs a GPU"):
        describe_hardware(TrainerSettings(precision="16-mixed"))

"""Loading and running a pretrained model so that the run around it cannot tell a cold cache from a warm one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import InputError
from pipeline.settings import require

_ONE_AT_A_TIME = threading.RLock()  # tokenizers are not thread-safe


def stamp(model: str, key: str) -> list[tuple[str, int, int]]:
    """What tells one state of a model's folder from another. A name on the hub has no files here."""
    folder = Path(model)
    require(folder.is_dir() or not model.startswith((".", "/", "~")), f"{key}: the folder {model} does not exist")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [(str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


@contextmanager
def loading(model: str, key: str) -> Iterator[None]:
    """A context for loading a model. It turns the libraries' many errors into one, and keeps torch's generator."""
    import torch

    try:
        with _ONE_AT_A_TIME, torch.random.fork_rng(devices=[]):
            from transformers.utils.logging import disable_progress_bar

            disable_progress_bar()
            yield
    except ImportError as error:
        raise InputError(f'{key}={model} needs the text extra: pip install "maskwright[text]" ({error})') from None
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{key}: cannot load {model!r}, as a folder or from the Hugging Face hub: {reason}") from None


@contextmanager
def running() -> Iterator[None]:
    """A context for running a model: in float32, whatever precision the training loop around it uses."""
    import torch

    with _ONE_AT_A_TIME, torch.inference_mode(), torch.autocast("cpu", enabled=False):
        yield

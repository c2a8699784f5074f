"""What a person at the terminal sees. Text goes through unparsed, so brackets in a name stay brackets."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from pipeline.errors import MaskwrightError

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
INTERRUPTED = 130


def say(message: str, style: str | None = None) -> None:
    out.print(message, style=style, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yields `advance(share_done, note="")`."""
    columns = (
        TextColumn("{task.description:<16}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=err, refresh_per_second=2) as progress:
        task = progress.add_task(title, total=1.0, note="")
        yield lambda share, note="": progress.update(task, completed=share, note=note)
        progress.update(task, completed=1.0)


def guarded(action: Callable[[], Any]) -> int:
    """Run `action` and return the exit status: 0 done, 1 a check failed, 2 bad config or input."""
    warnings.showwarning = lambda message, *_, **__: err.print(f"warning: {message}", style="yellow", soft_wrap=True)
    try:
        action()
    except (MaskwrightError, OSError) as error:
        err.print(f"error: {error}", style="red", soft_wrap=True)
        return getattr(error, "exit_status", MaskwrightError.exit_status)
    except KeyboardInterrupt:
        err.print("interrupted")
        return INTERRUPTED
    return 0

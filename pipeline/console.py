"""What a person at the terminal sees. Text goes through unparsed, so brackets in a name stay brackets."""

import errno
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


def show_warnings() -> None:
    warnings.showwarning = lambda message, *_, **__: err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        place = f" while writing {error.filename}" if error.filename else ""
        return f"the disk ran out of room{place}. Free some and give the same command again: saved work is kept"
    return str(error)


def exit_status(error: BaseException) -> int:
    """1: a check or the environment failed. 2: bad config or input. 130 and 143: Ctrl-C and SIGTERM."""
    usual = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 2 if isinstance(error, OSError) else 1
    return getattr(error, "exit_status", usual)


def guarded(action: Callable[[], Any]) -> int:
    """Run `action` and return the exit status."""
    show_warnings()
    try:
        action()
    except (MaskwrightError, OSError) as error:
        err.print(f"error: {describe(error)}", style="red", soft_wrap=True)
        return exit_status(error)
    except KeyboardInterrupt as interrupt:
        err.print("interrupted")
        return exit_status(interrupt)
    return 0

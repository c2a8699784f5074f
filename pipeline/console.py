"""What a person at the terminal sees. Text goes through unparsed, so brackets in a name stay brackets."""

import errno
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskProgressColumn, TextColumn, TimeElapsedColumn

from pipeline.errors import MaskwrightError

out = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
err = Console(markup=False, highlight=False, emoji=False, force_jupyter=False, stderr=True)
INTERRUPTED = 130
FIRST_LINE_SECONDS = 5.0
LONGEST_SILENCE_SECONDS = 20.0


def say(message: str, style: str | None = None) -> None:
    out.print(message, style=style, soft_wrap=True)


@contextmanager
def printing(wanted: bool) -> Iterator[None]:
    """Unless it is `wanted`, nothing is printed within the block."""
    before = out.quiet
    out.quiet = err.quiet = not wanted
    try:
        yield
    finally:
        out.quiet = err.quiet = before


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Show how far a stage has come: as a bar in a terminal, and elsewhere as a line now and then.

    Yields `advance(share_done, note="")`.
    """
    columns = (
        TextColumn("{task.description:<16}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    progress = Progress(*columns, console=err, refresh_per_second=2)
    task = progress.add_task(title, total=1.0, note="")
    with progress if err.is_interactive else _printed_in_lines(progress.tasks[0]):
        yield lambda share, note="": progress.update(task, completed=share, note=note)
        progress.update(task, completed=1.0)


@contextmanager
def _printed_in_lines(task: Task) -> Iterator[None]:
    """A thread prints them, so that one long call, such as a solver's, does not look like a hang."""
    ended = threading.Event()

    def print_line() -> None:
        elapsed = timedelta(seconds=int(task.elapsed or 0))
        err.print(
            f"{task.description:<16}{task.completed:>4.0%} {elapsed} {task.fields['note']}".rstrip(), soft_wrap=True
        )

    def print_until_ended() -> None:
        seconds = FIRST_LINE_SECONDS
        while not ended.wait(seconds):
            print_line()
            seconds = min(2 * seconds, LONGEST_SILENCE_SECONDS)

    printer = threading.Thread(target=print_until_ended, daemon=True)
    printer.start()
    try:
        yield
    finally:
        ended.set()
        printer.join()
    print_line()


def show_warnings() -> None:
    warnings.showwarning = lambda message, *_, **__: err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        place = f" while writing {error.filename}" if error.filename else ""
        return f"the disk ran out of room{place}. Free some and give the same command again: saved work is kept"
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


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

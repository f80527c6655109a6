"""Progress and notices, on standard error so that results can be piped."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

QUIET_SECONDS = 10  # between lines in a log, where no bar can be redrawn


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def notice_once(message: str) -> None:
    notice(message)


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show how far a job has come. Yields `advance(amount)`, which any thread may call."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    last_line = time.monotonic()
    with Progress(console=console, disable=not live, refresh_per_second=4) as bar:
        task = bar.add_task(escape(description), total=total)

        def advance(amount: float) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            if not live and time.monotonic() - last_line > QUIET_SECONDS:
                last_line = time.monotonic()
                notice(f"{description}: {bar.tasks[0].percentage:.0f}%")

        yield advance

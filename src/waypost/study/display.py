"""Progress bars and notes on the terminal, or in a notebook."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from waypost.simulation import runner

LOG_SECONDS = 30


class Display:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False)

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    @contextmanager
    def bar(self, title: str) -> Iterator[runner.Progress]:
        """A bar with the time left. In a log it is a line every half minute."""
        left = TimeRemainingColumn()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        live = (self._console.is_terminal or self._console.is_jupyter) and not self._console.quiet
        bar = Progress(
            *columns, "<", left, console=self._console, transient=True, disable=not live, refresh_per_second=4
        )
        task = bar.add_task(title, total=None)
        logged = time.monotonic()

        def update(done: float, total: float) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if not live and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                self.say(f"{title}: {done / total:.0%}, {left.render(bar.tasks[0])} left")

        if not live:
            yield update
            return
        with bar:
            yield update

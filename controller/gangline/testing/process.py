"""A child process whose output goes to a log file."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from gangline.testing.waiting import wait_for

T = TypeVar("T")


class Process:
    """Starts at once. As a context manager, it is stopped on exit."""

    def __init__(
        self, command: Sequence[str], log_path: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = Path(command[0]).name
        self.log_path = log_path
        with log_path.open("wb") as log:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {})},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def log_tail(self, lines: int = 30) -> str:
        return "\n".join([f"--- {self.name} log ---", *self.log.splitlines()[-lines:]])

    def check_running(self) -> None:
        if not self.running:
            status = self._child.returncode
            raise ChildProcessError(f"{self.name} exited with status {status}\n{self.log_tail()}")

    def wait_for(self, condition: Callable[[], T | None], what: str = "", timeout: float = 30) -> T:
        """Like `wait_for`, but gives up as soon as the process exits, and shows its log."""
        return wait_for(
            condition, what, timeout=timeout, check=self.check_running, explain=self.log_tail
        )

    def wait_for_log(self, text: str, timeout: float = 30) -> None:
        self.wait_for(lambda: text in self.log, f"{self.name} to log {text!r}", timeout)

    def wait_for_exit(self, timeout: float = 30) -> int:
        wait_for(
            lambda: not self.running, f"{self.name} to exit", timeout=timeout, explain=self.log_tail
        )
        return self._child.returncode

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def stop(self, grace: float = 10) -> int:
        """SIGTERM, then SIGKILL after `grace` seconds. Returns the exit status."""
        self._child.terminate()
        try:
            return self._child.wait(grace)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self._child.kill()
        return self._child.wait()

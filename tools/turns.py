"""Times commands against each other on a machine whose speed changes from second to second.

The commands run once, side by side, and take turns: all but one are stopped at any moment. So a slow
spell falls on all of them alike, and a difference of one percent shows in a few rounds. Every
program runs on the same CPU, and its tool on another, unless they are to share all CPUs.
"""

import os
import select
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 0.01
PROGRAM_CPU, TOOL_CPU = (str(pick(os.sched_getaffinity(0))) for pick in (min, max))


@dataclass(frozen=True)
class Turns:
    seconds: float  # From the program's start to its end.
    outside_seconds: float  # The tool's start and finish.
    output: bytes
    messages: bytes


class Runner:
    def __init__(self, tool: Sequence[str], program: Sequence[str], folder: Path, apart: bool) -> None:
        self.marks, mark = os.pipe()
        self.output = tempfile.TemporaryFile()
        self.messages = tempfile.TemporaryFile()
        # The shell writes a byte before the program and another after it.
        marked = f'printf . >&{mark}; "$@" {mark}>&- && printf . >&{mark}'
        held = ["bash", "-c", 'kill -STOP $$; exec "$@"', "bash"]
        if apart:
            tool = ["taskset", "-c", TOOL_CPU, *tool, "taskset", "-c", PROGRAM_CPU]
        self.process = subprocess.Popen(
            [*held, *tool, "bash", "-c", marked, "-", *program],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.messages,
            pass_fds=[mark],
            start_new_session=True,
        )
        os.close(mark)
        os.waitpid(self.process.pid, os.WUNTRACED)
        self.clock = 0.0
        self.moments: list[float] = []
        self.ended = False

    def take_turn(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        start = time.monotonic()
        while not self.ended and (left := start + TURN_SECONDS - time.monotonic()) > 0:
            if select.select([self.marks], [], [], left)[0]:
                self.ended = not os.read(self.marks, 1)
                self.moments.append(self.clock + time.monotonic() - start)
        if not self.ended:
            os.killpg(self.process.pid, signal.SIGSTOP)
        self.clock += time.monotonic() - start

    def result(self) -> Turns:
        os.close(self.marks)
        with self.output, self.messages:
            self.output.seek(0)
            self.messages.seek(0)
            if self.process.wait() != 0:
                raise SystemExit(f"{self.process.args!r} failed:\n{self.messages.read().decode()}")
            began, ended, closed = self.moments
            outside = closed - (ended - began)
            return Turns(ended - began, outside, self.output.read(), self.messages.read())


def run_in_turns(
    tools: Sequence[Sequence[str]], program: Sequence[str], folder: Path, apart: bool
) -> list[Turns]:
    """Runs the program under each tool, which is the start of a command and may be empty."""
    runners = [Runner(tool, program, folder, apart) for tool in tools]
    try:
        while waiting := [runner for runner in runners if not runner.ended]:
            for runner in waiting:
                runner.take_turn()
    finally:
        for runner in runners:
            if not runner.ended:
                os.killpg(runner.process.pid, signal.SIGKILL)
    return [runner.result() for runner in runners]


def run_rounds(
    tools: Sequence[Sequence[str]],
    program: Sequence[str],
    folder: Path,
    rounds: int,
    apart: bool = True,
) -> list[list[Turns]]:
    """The runs under each tool, by round."""
    by_round = [run_in_turns(tools, program, folder, apart) for _ in range(rounds)]
    return [list(runs) for runs in zip(*by_round)]


def slowdown(runs: Sequence[Turns], plain: Sequence[Turns]) -> float:
    """The median of the rounds."""
    return statistics.median(run.seconds / other.seconds - 1 for run, other in zip(runs, plain))

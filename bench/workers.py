"""The processes that compare.py times, of Wengert and of each peer's library.

A request is a line of JSON whose "do" is one of these, and so is its reply. A case is a workload, a device
and a batch_scale, and with peers also the path of a file for Wengert's weights, batch and results.

    describe                  from Wengert, {groups, processes, threads, instruction_set}
    prepare   peer, case      {first_s, steps_per_call}, or {unsupported}
    run       peer, calls     the seconds that they took

Wengert (worker.cc) also answers:

    peak      threads         the GFLOP/s of a multiply-add loop
    nodes     case            the size of the step's graph
    plan                      the prepared step's kernel calls
    profile                   the time that each of them takes
    export    peer, case      null, once the file is written

The referee, which is JAX for derivatives and else PyTorch, also answers:

    check     case            {faults, error}, and from PyTorch the step's flop
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from environments import TUNED_ALLOCATOR

HERE = Path(__file__).resolve().parent


class Worker:
    """A process that is stopped while it is not its turn, so that its idle threads cannot spin."""

    def __init__(self, name: str, command: list[str], environment: Mapping[str, str] = os.environ) -> None:
        self.name = name
        try:
            # In a group of its own, so that signals reach its children too, such as PyTorch's compilers.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=environment,
                process_group=0,
            )
        except OSError as error:
            sys.exit(f"Cannot start {name}: {error}")
        self.signal(signal.SIGSTOP)

    def signal(self, number: int) -> None:
        os.killpg(self.process.pid, number)

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        self.signal(signal.SIGCONT)
        yield
        self.signal(signal.SIGSTOP)

    def send(self, do: str, **request: object) -> None:
        assert self.process.stdin
        self.task = do
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), json.dumps({"do": do, **request}).encode() + b"\n")

    def receive(self) -> Any:
        assert self.process.stdout
        reply = self.process.stdout.readline()
        if not reply:
            sys.exit(f"The {self.name} process failed when asked to {self.task}.")
        return json.loads(reply)

    def exchange(self, do: str, **request: object) -> Any:
        """One request to a worker that is awake."""
        self.send(do, **request)
        return self.receive()

    def ask(self, do: str, **request: object) -> Any:
        with self.awake():
            return self.exchange(do, **request)

    def close(self) -> None:
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def interpreter(library: str) -> str:
    """A Python that has `library`, which is installed first unless a variable such as TORCH_PYTHON is set."""
    if python := os.environ.get(f"{library.upper()}_PYTHON"):
        return python
    setup = subprocess.run([HERE.parent / "tools/peer_prefix", library], stdout=subprocess.PIPE, text=True)
    if setup.returncode != 0:
        sys.exit(setup.returncode)
    return f"{setup.stdout.strip()}/bin/python"


def start_peer(library: str, script: str, environment: Mapping[str, str] = TUNED_ALLOCATOR) -> Worker:
    command = [interpreter(library), "-B", str(HERE / "peers" / script)]
    return Worker(library, command, {**os.environ, **environment})

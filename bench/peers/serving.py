"""A peer's end of the pipe from compare.py. workers.py lists the requests."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Request = dict[str, Any]


class Unsupported(Exception):
    """The peer does not run this workload. A message, if there is one, is shown."""


@dataclass(frozen=True)
class Trainer:
    step: Callable[[], object]
    wait: Callable[[], object] = lambda: None  # Returns once the device has finished all steps.
    steps_per_call: int = 1
    check: Callable[[Any], None] | None = None  # Ends the process if a step's result is wrong.

    def seconds_for(self, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            self.step()
        self.wait()
        return time.perf_counter() - start


def serve(
    make_trainer: Callable[[Request], Trainer],
    requests: Iterable[str] = sys.stdin,
    /,
    **handlers: Callable[[Request], object],
) -> None:
    trainers: dict[str, Trainer] = {}

    def prepare(request: Request) -> object:
        try:
            trainer = trainers[request["peer"]] = make_trainer(request)
            trainer.wait()
            first_s = trainer.seconds_for(1)
            if trainer.check:
                trainer.check(trainer.step())
            return {"first_s": first_s, "steps_per_call": trainer.steps_per_call}
        except Unsupported as reason:
            return {"unsupported": str(reason)}

    handlers["describe"] = lambda request: {}
    handlers["prepare"] = prepare
    handlers["run"] = lambda request: trainers[request["peer"]].seconds_for(request["calls"])
    answer_requests(requests, **handlers)


def answer_requests(requests: Iterable[str] = sys.stdin, /, **handlers: Callable[[Request], object]) -> None:
    """Goes on until the pipe closes."""
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in requests:
        request = json.loads(line)
        print(json.dumps(handlers[request["do"]](request)), file=replies, flush=True)

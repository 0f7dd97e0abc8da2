"""Two ranks of one thread each, beside one such rank and beside PyTorch's DistributedDataParallel."""

import contextlib
import os
import sys

import environments
from stage import Stage, prepare
from table import Table, microseconds
from workers import Worker

WORKLOADS = ["resnet8", "gpt"]
PEERS = ["torch-eager", "torch-compile"]


class Job(Worker):
    """mpirun gives each rank a process group of its own, which must stop and go with it."""

    def __init__(self, stage: Stage) -> None:
        self.ranks: list[int] = []
        launch = ["mpirun", "-n", "2", "--allow-run-as-root", "--mca", "ess_base_forward_signals", "none"]
        program = stage.arguments.program.absolute().with_name("bench_ranks")
        environment = os.environ | environments.for_wengert(1, stage.arguments.avx2)
        super().__init__("mpirun", [*launch, str(program)], environment)
        with self.awake():
            self.ranks = self.exchange("describe")["processes"]
        if len(self.ranks) != 2:
            sys.exit("The two processes did not join each other.")

    def signal(self, number: int) -> None:
        super().signal(number)
        for process in self.ranks:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, number)


def two_ranks(stage: Stage) -> None:
    """Each rank has the workload's whole batch, so twice the throughput is the same time.

    Two processes that never meet show what the machine allows."""
    one, apart = (stage.start_wengert(threads=1) for _ in range(2))
    job = stage.cleanup.enter_context(Job(stage))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    peers = PEERS if stage.arguments.peers is None else []  # None with --alone.
    torch = stage.start_peer("torch", "ddp_with") if peers else None
    titles = (title for peer in peers for title in (f"DDP {peer}, µs", "over ours"))
    table = Table("workload", "1 rank, µs", "2 apart, µs", "2 ranks, µs", "of twice 1 rank", *titles)
    for workload in stage.workloads if stage.arguments.workloads else WORKLOADS:
        case = stage.case(workload)
        sides = [prepare(worker, case) for worker in (one, apart, job)]
        sides += [prepare(torch, case, peer) for peer in peers if torch]
        with stage.start_wengert(threads=1) as twin:
            prepare(twin, case)
            twin.send("run", calls=sys.maxsize)
            sides[1].rivals = [twin]
            stage.time(workload, sides)
        alone, beside_twin, ours, *theirs = (side.step_seconds() for side in sides)
        cells = (cell for seconds in theirs for cell in (microseconds(seconds), f"{seconds / ours:.2f}"))
        table.add(
            f"`{workload}`", *map(microseconds, (alone, beside_twin, ours)), f"{alone / ours:.1%}", *cells
        )

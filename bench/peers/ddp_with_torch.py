"""Trains a workload on two one-thread ranks with PyTorch's DistributedDataParallel, over Gloo."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel

from inductor import compiled
from serving import Request, Trainer, serve
from torch_workloads import WORKLOADS
from verify import Outcome


class Loss(torch.nn.Module):
    """DDP sees only the parameters, so batch norm keeps to each rank's own batch, which is faster."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        parameters, self.batch, loss = WORKLOADS[request["workload"]](request["batch_scale"])
        self.weights = torch.nn.ParameterList(parameters)
        self.loss = compiled(loss, "cpu") if request["peer"] == "torch-compile" else loss

    def forward(self) -> Outcome:
        return self.loss(*self.batch)


def trainer(request: Request) -> Trainer:
    model = DistributedDataParallel(Loss(request), gradient_as_bucket_view=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        model().backward()
        optimizer.step()

    return Trainer(step)


def passed_on(second: subprocess.Popen[str]) -> Iterator[str]:
    for request in sys.stdin:
        print(request, end="", file=second.stdin, flush=True)
        yield request


def start_second_rank(store: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-B", __file__, str(store)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    rank = len(sys.argv) - 1
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store") if rank == 0 else Path(sys.argv[1])
        requests = passed_on(start_second_rank(store)) if rank == 0 else sys.stdin
        torch.distributed.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
        torch.distributed.barrier()
    serve(trainer, requests)

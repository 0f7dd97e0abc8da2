"""Times training steps in Wengert, PyTorch and JAX by turns, once Wengert's results agree with PyTorch's."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from modes import first_call, memory, ranks, scaling, versus
from stage import Stage

MODES: dict[str, tuple[Callable[[Stage], None], str]] = {
    "eager": (versus.eager, "uncompiled steps beside PyTorch's"),
    "inference": (versus.inference, "batch 1 beside PyTorch and ONNX Runtime"),
    "derivatives": (versus.derivatives, "per-sample gradients, Hessians and loops beside JAX"),
    "threads": (scaling.threads, "all threads against one"),
    "ranks": (ranks.two_ranks, "two ranks against one, and beside PyTorch's DDP"),
    "crowded": (scaling.crowded, "two processes at once, and more threads than cores"),
    "large-batch": (scaling.large_batch, "the time and memory of ten times the batch"),
    "memory": (memory.beside_pytorch, "peak memory beside PyTorch's"),
    "first-call": (first_call.of_workloads, "what the first call takes beyond a later one"),
    "graphs": (first_call.by_graph_size, "the same, for graphs of 1,000 to 100,000 nodes"),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    modes = parser.add_argument_group("other measurements").add_mutually_exclusive_group()
    for name, (_, text) in MODES.items():
        modes.add_argument(f"--{name}", dest="mode", action="store_const", const=name, help=text)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="workloads, or groups of them (default: all)")
    add("--program", type=Path, required=True, help=argparse.SUPPRESS)
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--avx2", action="store_true", help="hold Wengert and the peers to AVX2")
    add("--batch-scale", type=positive, default=1, metavar="N", help="multiply each batch size by N")
    add("--rounds", type=positive, default=3, metavar="N", help="turns for each side (default: 3)")
    add("--quick", dest="seconds", action="store_const", const=0.15, default=0.4, help="shorter rounds")
    add = parser.add_argument_group("when timing beside peers").add_argument
    add("--peers", type=lambda text: text.split(","), metavar="A,B", help="only these peers")
    add("--alone", dest="peers", action="store_const", const=[], help="only Wengert, and unchecked")
    add("--json", action="store_true", help="print a line of JSON for each workload and peer")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, as SVG or PNG")
    add("--plan", action="store_true", help="show the kernel calls of each compiled step")
    add("--profile", action="store_true", help="show the time that each kernel call takes")
    arguments = parser.parse_intermixed_args()

    if arguments.mode not in (None, "eager", "inference", "derivatives"):
        if arguments.peers or arguments.json or arguments.chart or arguments.plan or arguments.profile:
            parser.error(f"--{arguments.mode} takes none of --peers, --json, --chart, --plan and --profile")
        if arguments.device != "cpu":
            parser.error(f"--{arguments.mode} measures the CPU")
    if (
        arguments.mode == "inference"
        and arguments.peers != []
        and (arguments.avx2 or arguments.device != "cpu")
    ):
        parser.error("the peers of --inference run on the CPU, with all of its instructions")
    if arguments.chart and arguments.peers == []:
        parser.error("--chart needs peers")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    measure = MODES[arguments.mode][0] if arguments.mode else versus.training
    with contextlib.ExitStack() as cleanup:
        measure(Stage(arguments, cleanup))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

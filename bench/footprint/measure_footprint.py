"""Measures what Wengert costs a program: its size, the time to its first step, and the time to compile."""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

from table import Table, figure

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "include"


def seconds_to_first_step(program: Path) -> float:
    """From before the process exists until it has printed a loss."""
    started = time.perf_counter()
    with subprocess.Popen([program], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        process.stdout.readline()
        seconds = time.perf_counter() - started
    if process.returncode != 0:
        raise SystemExit(f"{program} ended with status {process.returncode}.")
    return seconds


def seconds_to_compile(compiler: str, source: Path) -> float:
    command = [compiler, "-std=c++20", "-O2", f"-I{INCLUDE}", "-c", str(source), "-o", os.devnull]
    started = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"CCACHE_DISABLE": "1"})
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --footprint", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help="a build of small_mlp.cc")
    parser.add_argument("--compiler", default=os.environ.get("CXX", "c++"), help="default: $CXX, or c++")
    arguments = parser.parse_args()
    program = arguments.program.resolve()

    table = Table("cost".ljust(26), "measured", "limit")
    table.add("size of the program, MB", figure(program.stat().st_size / 1e6), "5")
    start = statistics.median(seconds_to_first_step(program) for _ in range(31))
    table.add("time to its first step, ms", figure(start * 1e3), "20")
    for name, limit in ("training", "4"), ("scalars", "1.5"):
        seconds = statistics.median(
            seconds_to_compile(arguments.compiler, HERE / f"{name}.cc") for _ in range(3)
        )
        table.add(f"compiling {name}.cc, s", figure(seconds), limit)


if __name__ == "__main__":
    main()

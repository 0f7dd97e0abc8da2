"""The functions of bench/derivatives under JAX's jit, which also referees Wengert's results."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_workloads import cross_entropy, labels, layers, mlp, normal
from serving import Request, Trainer, serve
from with_jax import choose_device

# A bound on |ours - JAX's| / |JAX's|, with the Euclidean norm of a whole tensor. Rounding gives about 3e-7.
TOLERANCE = 1e-5

Case = tuple[Callable[..., Any], tuple[Any, ...]]  # a function and its arguments


def per_sample(scale: int) -> Case:
    def loss(p: Any, x: Array, label: Array) -> Array:
        return cross_entropy(mlp(p, x, jax.nn.relu), label)

    arguments = layers([64, 128, 128, 10]), normal(128 * scale, 64), labels(10, 128 * scale)
    return jax.vmap(jax.grad(loss), (None, 0, 0)), arguments


def mlp_hessian(scale: int) -> Case:
    return jax.hessian(lambda x, p: mlp(p, x, jnp.tanh).sum()), (normal(100), layers([100, 128, 128, 1]))


def rosenbrock(scale: int) -> Case:
    return jax.hessian(lambda x: jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)), (
        normal(100),
    )


LOOP_STEPS, LOOP_WIDTH = 300, 64


def branching_gradient(scale: int) -> Case:
    def cell(h: Array, x: Array) -> tuple[Array, None]:
        return lax.cond(x.sum() > 0, lambda: jnp.sin(h) + x, lambda: h / 2 - x), None

    def loss(xs: Array) -> Array:
        return lax.scan(cell, jnp.zeros(LOOP_WIDTH), xs)[0].sum()

    return jax.grad(loss), (normal(LOOP_STEPS * scale, LOOP_WIDTH),)


def filled_table(scale: int) -> Case:
    def cell(table: Array, entry: tuple[Array, Array]) -> tuple[Array, None]:
        row, x = entry
        return table.at[row].set(jnp.tanh(table[row // 2] + x)), None

    def fill(xs: Array) -> Array:
        return lax.scan(cell, jnp.zeros_like(xs), (jnp.arange(len(xs)), xs))[0]

    return fill, (normal(LOOP_STEPS * scale, LOOP_WIDTH),)


def lookup_gradient(scale: int) -> Case:
    def loss(table: Array) -> Array:
        rows = jnp.arange(len(table))
        return lax.scan(lambda h, row: (jnp.tanh(h + table[row]), None), jnp.zeros(LOOP_WIDTH), rows)[0].sum()

    return jax.grad(loss), (normal(LOOP_STEPS * scale, LOOP_WIDTH),)


def counted_while(scale: int) -> Case:
    def iterate(x: Array, count: Array) -> Array:
        return lax.while_loop(lambda c: c[1] > 0, lambda c: (jnp.sin(c[0]) + 0.1, c[1] - 1), (x, count))[0]

    return iterate, (normal(LOOP_WIDTH), jnp.array(LOOP_STEPS * scale))


DERIVATIVES = [per_sample, mlp_hessian, rosenbrock]
LOOPS = [branching_gradient, filled_table, lookup_gradient, counted_while]
CASES = {case.__name__: case for case in DERIVATIVES + LOOPS}


def start(request: Request) -> Case:
    choose_device(request)
    function, arguments = CASES[request["workload"]](request["batch_scale"])
    return jax.jit(function), arguments


def trainer(request: Request) -> Trainer:
    function, arguments = start(request)
    result = None
    # Dispatching ahead hides Python's time in the short calls. Large results would pile up.
    waits_each_step = request["device"] == "cpu" and request["workload"] == "per_sample"

    def step() -> None:
        nonlocal result
        result = None  # Frees its memory for the next, as Wengert's side does.
        result = function(*arguments)
        if waits_each_step:
            jax.block_until_ready(result)

    return Trainer(step, wait=lambda: jax.block_until_ready(result))


def read_list(path: str, prefix: str) -> list[Any]:
    """The tensors prefix.0, prefix.1, ... of a safetensors file."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header, tensors = json.loads(data[8:start]), list[Any]()
    while entry := header.get(f"{prefix}.{len(tensors)}"):
        first, last = entry["data_offsets"]
        values = np.frombuffer(
            data[start + first : start + last], {"F32": "<f4", "I64": "<i8"}[entry["dtype"]]
        )
        tensors.append(values.reshape(entry["shape"]))
    return tensors


def check(request: Request) -> object:
    function, arguments = start(request)
    # Wengert's weights are [out, in], and these are [in, out].
    paths, structure = jax.tree.flatten_with_path(arguments)
    given = zip(paths, read_list(request["path"], "batch"), strict=True)
    leaves = [leaf.T if len(path) > 1 else leaf for (path, _), leaf in given]
    if [leaf.shape for leaf in leaves] != [leaf.shape for _, leaf in paths]:
        return {"faults": ["the arguments differ in shape"]}

    references = jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))
    errors = [
        float(np.linalg.norm((ours.mT if ours.ndim == 3 else ours) - reference) / np.linalg.norm(reference))
        for ours, reference in zip(read_list(request["path"], "gradients"), references, strict=True)
    ]
    faults = [
        f"result {i} differs by {error:.1e}" for i, error in enumerate(errors) if not error <= TOLERANCE
    ]
    return {"faults": faults, "error": max(errors)}


if __name__ == "__main__":
    serve(trainer, check=check)

"""Times each call of the Python API beside NVIDIA's package and `torch.cuda.nvtx`, where installed.

python benches/python/calls.py                             # nobody listens
rangemark run --nvtx -- python benches/python/calls.py     # all three are recorded
"""

import importlib
import timeit
from typing import Any

import rangemark

ROUNDS, CALLS = 15, 10_000
# Each case for rangemark, for NVIDIA's package, and for PyTorch's. `f` is a decorated function.
CASES = {
    "with": (
        "with it.range('a'): pass",
        "with it.annotate('a'): pass",
        "with it.range('a'): pass",
    ),
    "with, domain and colour": (
        "with it.range('a', domain='d', color='red'): pass",
        "with it.annotate('a', domain='d', color='red'): pass",
        None,
    ),
    "with, a field": (
        "with it.range('a', rows=5): pass",
        "with it.annotate('a', payload=5): pass",
        None,
    ),
    "decorated call": ("f()", "f()", "f()"),
    "push and pop": (
        "it.push('a'); it.pop()",
        "it.push_range('a'); it.pop_range()",
        "it.range_push('a'); it.range_pop()",
    ),
    "start and end": (
        "it.start('a').end()",
        "it.end_range(it.start_range('a'))",
        "it.range_end(it.range_start('a'))",
    ),
    "mark": ("it.mark('a')", "it.mark('a')", "it.mark('a')"),
    "counter": ("it.counter('a', 0.5)", None, None),
}


def names(module: str, decorator: str) -> dict[str, Any] | None:
    """What the statements for `module` use, if it is installed and works on this machine."""
    try:
        it = importlib.import_module(module)
        it.mark("probe")
    except (ImportError, RuntimeError):
        return None
    return {"it": it, "f": getattr(it, decorator)("f")(lambda: None)}


def main() -> None:
    peers = [
        names("rangemark", "range"),
        names("nvtx", "annotate"),
        names("torch.cuda.nvtx", "range"),
    ]
    print(
        f"{'listened to' if rangemark.enabled() else 'idle':24}   rangemark, nvtx, torch: ns (ratio)"
    )
    for case, statements in CASES.items():
        timers = [
            timeit.Timer(statement, globals=peer) if statement and peer else None
            for statement, peer in zip(statements, peers, strict=True)
        ]
        # The rounds take turns, so that a busy spell of the machine slows all three.
        rounds = [[it.timeit(CALLS) if it else 0.0 for it in timers] for _ in range(ROUNDS)]
        ours, *others = (sorted(it)[ROUNDS // 2] / CALLS * 1e9 for it in zip(*rounds, strict=True))
        cells = "".join(f"{it:8.0f} ({ours / it:.2f}x)" if it else " " * 16 for it in others)
        print(f"{case:24}{ours:6.0f}{cells}")


main()

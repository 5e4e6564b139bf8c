"""Time a launch-bound training step, bare and under each profiler. See docs/performance.md.

It needs an NVIDIA GPU, PyTorch with Triton, and rangemark and nsys on PATH. Each way of running has
a process, and the processes take turns, so that a slow spell of the machine touches them all.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Client, Listener

LAUNCHERS = {
    "bare": "",
    "rangemark": "rangemark run --cuda --nvtx --",
    "with --torch": "rangemark run --cuda --torch --",
    "proton": "",
    "nsys": "nsys profile --trace=cuda,nvtx --sample=none --cpuctxsw=none",
    "torch.profiler": "",
}
ROUNDS = 10
STEPS = 20


def work(way: str, address: str) -> None:
    """Run a round whenever asked, and answer with the mean seconds of a step."""
    with Client(address) as driver:
        import torch
        from transformer import trainer

        step = trainer(layers=6, batch=8, tokens=64)
        if way == "proton":
            from triton import profiler

            profiler.start("proton")
        elif way == "torch.profiler":
            session = torch.profiler.profile()
            session.start()
        while driver.recv():
            # The first step after another process's turn finds the caches cold.
            step()
            start = time.perf_counter()
            for _ in range(STEPS):
                step()
            driver.send((time.perf_counter() - start) / STEPS)
    # Writing the profile is not timed, and takes torch.profiler minutes.
    os._exit(0)


def measure(directory: str) -> dict[str, float]:
    """Start a process for each way, and give each one's median milliseconds a step."""
    workers, processes = {}, []
    with Listener() as listener:
        for way, launcher in LAUNCHERS.items():
            command = [*launcher.split(), sys.executable, os.path.abspath(__file__)]
            command += ["--work", way, str(listener.address)]
            processes.append(subprocess.Popen(command, cwd=directory, stdout=sys.stderr))
            workers[way] = listener.accept()
    times: dict[str, list[float]] = {way: [] for way in workers}
    for _ in range(1 + ROUNDS):
        for way, worker in workers.items():
            worker.send(True)
            times[way].append(worker.recv() * 1000)
    for worker, process in zip(workers.values(), processes, strict=False):
        worker.send(False)
        process.wait()
    # The first round warms up.
    return {way: statistics.median(rounds[1:]) for way, rounds in times.items()}


def main() -> None:
    """Print a line for each set of processes, and then the medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=5, help="how often to start the processes anew")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(*options.work)
    sets = []
    for _ in range(options.sets):
        with tempfile.TemporaryDirectory() as directory:
            sets.append(measure(directory))
        print(", ".join(f"{way} {ms:.2f}" for way, ms in sets[-1].items()), flush=True)
    medians = {way: statistics.median(times[way] for times in sets) for way in LAUNCHERS}
    for way, ms in medians.items():
        print(f"{way:15} {ms:6.2f} ms a step {ms / medians['bare'] - 1:+5.0%}")


if __name__ == "__main__":
    main()

"""Time whole processes in alternation, and print medians, peak memory and ratios."""

import os
import subprocess
import sys
import time
from statistics import median

BENCH = [sys.executable, "-m", "bench_history"]


def once(command, folder, prepare=None):
    if prepare:
        prepare()
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{command} failed: {errors.decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def race(work, ours, theirs, target, repeats):
    repeats = min(repeats, int(os.environ.get("BENCH_REPEATS", repeats)))
    samples = [[once(*side) for side in (ours, theirs)] for _ in range(repeats)]
    (time_a, memory_a), (time_b, memory_b) = (
        map(median, zip(*side, strict=True)) for side in zip(*samples, strict=True)
    )
    print_row(
        work,
        f"{time_a:.2f} s, {memory_a:.0f} MB | {time_b:.2f} s, {memory_b:.0f} MB",
        time_a / time_b,
        target,
    )


def print_row(work, figures, ratio, target):
    wanted = f"{target:g}x{'' if ratio <= target else ', missed'}" if target else ""
    print(f"| {work} | {figures} | {ratio:.2f}x | {wanted} |", flush=True)

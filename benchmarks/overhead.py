"""What Waypost adds to a plain-Python model, beside EMA Workbench, and how it scales, as Markdown tables.

python benchmarks/overhead.py
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import waypost as wp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from toy_models import Reservoir


def best(work, repeats=3):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def product(a=0.0, b=0.0, c=0.0):
    return {"y": a * b + c}


def busy(a, b, c):
    end = time.process_time() + 0.01
    while time.process_time() < end:
        pass
    return product(a, b, c)


def whole(function):
    return wp.from_function(function, uncertainties=dict.fromkeys("abc", wp.Real(0, 1)), outcomes={"y": wp.Minimize()})


def ema(count):
    with warnings.catch_warnings(action="ignore"):
        import ema_workbench as em

    model = em.Model("product", function=product)
    model.uncertainties = [em.RealParameter(name, 0, 1) for name in "abc"]
    model.outcomes = [em.ScalarOutcome("y")]
    return best(lambda: em.perform_experiments(model, count, log_progress=True), 1) / count


def bare_steps(count):
    model, rng, scenario = Reservoir(), np.random.default_rng(0), {"inflow": 5.0, "pumps": 2}
    for _ in range(count):
        state = model.reset(scenario, rng)
        for _ in range(model.horizon):
            state, _ = model.step(state, "release", scenario, rng)


def command(*words, cwd):
    """The wall seconds and peak megabytes of a whole command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "waypost", *words], cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def commands():
    # First, since a child's peak memory starts at its parent's.
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "toy.py").write_text(Path(sys.modules[Reservoir.__module__].__file__).read_text())
        for count in (100_000, 1_000_000):
            Path(folder, f"{count}.toml").write_text(
                f'model = "lake"\nscenarios = {{ test = {count} }}\nmethods.some = {{ use = "fixed", plan = 0.03 }}'
            )
        for warm, line in [
            (1, "--help"),
            (1, "simulate victoria --out a.csv"),
            (1, "simulate lake --out a.csv"),
            *((0, f"simulate {model} --scenarios {10**n} --out a.csv") for model in ("lake", "toy.py") for n in (5, 6)),
            *((0, f"run {10**n}.toml") for n in (5, 6)),
        ]:
            seconds, peak = [command(*line.split(), cwd=folder) for _ in range(1 + warm)][-1]
            print(f"| `waypost {line.removesuffix(' --out a.csv')}` | {seconds:.2f} | {peak:.0f} |", flush=True)


def overheads():
    ours, theirs = best(lambda: wp.simulate(whole(product), None, 20_000, workers=1)) / 20_000, ema(20_000)
    steps = 10_000 * Reservoir.horizon
    step = best(lambda: wp.simulate(Reservoir, "release", 10_000, workers=1)) / steps
    bare = best(lambda: bare_steps(10_000)) / steps
    one, two = (best(lambda n=n: wp.simulate(whole(busy), None, 1000, workers=n), 1) for n in (1, 2))
    print("\n| Plain Python | Waypost | Beside | Ratio |\n|---|---|---|---|")
    print(f"| A whole run | {ours * 1e6:.1f} µs | EMA Workbench {theirs * 1e6:.0f} µs | {theirs / ours:.0f}× as fast |")
    print(f"| A step | {step * 1e6:.1f} µs | A bare loop {bare * 1e6:.2f} µs | {step / bare:.1f}× as long |")
    print(
        f"| 1,000 runs of 10 ms, two warm workers | {two:.2f} s | One worker {one:.2f} s | {one / two:.2f}× as fast |"
    )


if __name__ == "__main__":
    commands()
    overheads()

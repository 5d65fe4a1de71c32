"""Every command and public function, cold and warm, small and ten times larger, as Markdown tables of wall seconds.

    python benchmarks/sweep.py [commands] [functions]

A cold command starts without compiled code on the disk. A cold function is the first call in a process that has it.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import waypost as wp
from waypost.cases import find_model
from waypost.report.recipe import value_text


class Case(NamedTuple):
    model: str
    options: dict
    fails: str
    columns: str


CASES = {
    "Plain Python": Case("own/model.py", {}, "shortfall > 50", "inflow:climate"),
    "JAX": Case("cartpole", {"problem": "complex"}, "reliability < 100", "length"),
    "Numba": Case("victoria", {"calendar": "compressed"}, "tariff > 30", "annual_cpi:non_scheduled_min_capacity"),
}


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def table(title, columns):
    """`columns` maps each heading to a mapping from names to times."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        cells = (" / ".join(f"{each:.{1 if each >= 1 else 2}f}" for each in times[name]) for times in columns.values())
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def study(case, size):
    methods = {
        "nothing": {"use": "fixed"},
        "plans": {"use": "eps-nsga2", "evaluations": 150 * size},
        "map": {"use": "metro-map", "of": "plans", "pathways": 4},
        "agent": {"use": "robust-dqn", "follow": "map", "episodes": 1000 * size},
    }
    scenarios = {"train": 20, "validation": 20, "test": 100 * size}
    return {"model": case.model, "options": case.options, "scenarios": scenarios, "methods": methods}


def command(line, cache):
    places = {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": str(cache)}
    words = [sys.executable, "-m", "waypost", *shlex.split(line)]
    done = subprocess.run(words, env=os.environ | places, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def model_commands(case, size, out):
    Path(f"{out}.toml").write_text("\n".join(f"{key} = {value_text(each)}" for key, each in study(case, size).items()))
    model = " ".join([case.model, *(f"--option {key}={each}" for key, each in case.options.items())])
    return {
        "check": f"check {model}",
        "simulate": f"simulate {model} --scenarios {1000 * size} --out {out}.csv",
        "discover": f"discover {out}.csv '{case.fails}' --uncertainty {case.columns}",
        "screen": f"screen {model} --samples {64 * size} --out {out}-screen",
        "run": f"run {out}.toml --out {out}",
        "report": f"report {out}",
        "advise": f"advise {out}",
    }


def other_commands(size, out):
    ends = pd.date_range("2021-01-01 00:30", "2022-01-01" if size == 1 else "2031-01-01", freq="30min")
    demand = pd.DataFrame({"SETTLEMENTDATE": ends, "TOTALDEMAND": 5000 + 900 * np.sin(np.arange(len(ends)) / 7.6)})
    Path(f"{out}-aemo").mkdir()
    for month, rows in demand.assign(REGION="VIC1").groupby((ends - pd.Timedelta("30min")).to_period("M")):
        rows.to_csv(f"{out}-aemo/PRICE_AND_DEMAND_{month}.csv", index=False)
    return {
        "--help": "--help",
        "list": "list",
        "new": f"new {out}-model",
        "copy-case": f"copy-case victoria {out}-case",
        "fit-profile": f"fit-profile {out}-case {out}-aemo",
        "validate": f"validate victoria --out {out}.csv",
    }


def time_commands(lines, name):
    cold, warm, large = (lines(size, f"{name}-{i}") for i, size in enumerate((1, 1, 10)))
    times = {}
    for each in cold:
        cache = Path(tempfile.mkdtemp(dir=".")).resolve()
        times[each] = [seconds(command, part[each], cache) for part in (cold, warm, large)]
    return times


def commands():
    table(
        "Command",
        {
            name: time_commands(lambda size, out, case=case: model_commands(case, size, out), f"case{i}")
            for i, (name, case) in enumerate(CASES.items())
        },
    )
    table("Command", {"Seconds": time_commands(other_commands, "other")})


def calls(case, size, out):
    """Each public function in turn. The later ones use what the earlier ones made."""
    model, made = find_model(case.model, case.options), {}
    whole = study(case, size) | {
        "screen": {"samples": 64},
        "discover": {"d": {"method": "nothing", "fails": case.fails}},
    }
    weights = dict.fromkeys(model.declared().objectives[:1], "min")

    def gymnasium():
        environment = wp.to_gymnasium(model)
        for _ in range(20 * size):
            environment.reset()
            while not environment.step(environment.action_space.sample())[2]:
                pass

    def figures():
        for name in set(wp.figures.__all__) - {"stability", "operator_shares", "heat_maps"}:
            getattr(wp.figures, name)(made["results"])

    return {
        "check": lambda: wp.check(model),
        "simulate": lambda: made.update(runs=wp.simulate(model, None, 1000 * size)),
        "robustness": lambda: wp.robustness(made["runs"], weights),
        "discover": lambda: wp.discover(made["runs"], case.fails),
        "write_ema": lambda: wp.write_ema(made["runs"], f"{out}.tar.gz"),
        "read_ema": lambda: wp.read_ema(f"{out}.tar.gz"),
        "screen": lambda: wp.screen(model, samples=64 * size, quiet=True),
        "solve": lambda: wp.solve(model, "borg", train=20, evaluations=100 * size, quiet=True),
        "run": lambda: made.update(results=wp.run(whole, out, quiet=True)),
        "load": lambda: wp.load(out).runs(),
        "advise": lambda: wp.advise(out, wp.example_history(out)),
        "figures": figures,
        "to_gymnasium": gymnasium,
    }


def time_functions(name):
    rounds = [calls(CASES[name], size, f"{name}-{i}") for i, size in enumerate((1, 1, 10))]
    return {each: [seconds(part[each]) for part in rounds] for each in rounds[0]}


def functions():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        table("Function", dict(zip(CASES, pool.map(time_functions, CASES), strict=True)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        wp.new("own")
        for part in sys.argv[1:] or ["commands", "functions"]:
            {"commands": commands, "functions": functions}[part]()

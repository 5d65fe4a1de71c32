"""Sobol indices beside SALib's, PRIM beside EMA Workbench's, and the market's screening. Prints Markdown tables.

    python benchmarks/analysis.py [sobol] [prim] [market]

By default it runs the first two. They need the "peers" extra.
"""

import resource
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import waypost as wp
from waypost.analysis.sobol import Estimator, design

INPUTS = 33
# Marasco (2021), Table C.7, in its order: the highest median first-order index over the five indicators.
THESIS = {
    "domestic_consumption": 0.431, "capacity_change_brown_coal": 0.300, "consumption": 0.131,
    "price_change_brown_coal": 0.116, "capacity_change_wind": 0.111, "wholesale_tariff_contribution": 0.098,
    "price_change_wind": 0.043, "import_price_factor": 0.036, "price_change_hydro": 0.026,
    "rollout_period": 0.024, "retirement_shift": 0.021, "annual_inflation": 0.020,
    "annual_cpi": 0.015, "non_scheduled_market": 0.013, "capacity_change_ocgt": 0.011,
    "capacity_change_hydro": 0.010, "capacity_change_solar": 0.008, "learning_curve": 0.006,
    "price_change_ocgt": 0.005, "price_change_battery": 0.003, "scheduled_min_capacity": 0.003,
    "solar_uptake": 0.003, "rooftop_pv": 0.003, "capacity_change_battery": 0.002,
    "price_change_ccgt": 0.002, "semi_scheduled_min_capacity": 0.001, "capacity_change_ccgt": 0.000,
    "non_scheduled_min_capacity": 0.000, "semi_scheduled_market": 0.000, "price_change_solar": 0.000,
    "energy_efficiency": 0.000, "include_announced": 0.000, "technological_improvement": 0.000,
}  # fmt: skip


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def show(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def sobol(samples: int = 2048, outputs: int = 160) -> None:
    """Each output is one of Sobol's g-functions, whose indices are known."""
    from SALib.analyze import sobol as salib

    weights = np.array([np.random.default_rng(q).permutation(INPUTS) ** 2 for q in range(outputs)])
    partial = 1 / (3 * (1 + weights) ** 2)
    variance = np.prod(1 + partial, 1, keepdims=True) - 1
    exact = np.stack([partial / variance, partial * (1 + variance) / (1 + partial) / variance])

    def model(x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.prod((np.abs(4 * x - 2) + each) / (1 + each), 1) for each in weights])

    a, b = design(samples, INPUTS, seed=1)
    at_a, at_b, at_ab = model(a), model(b), [model(np.where(np.arange(INPUTS) == i, b, a)) for i in range(INPUTS)]
    interleaved = np.ascontiguousarray(np.stack([at_a, *at_ab, at_b], 1).reshape(-1, outputs).T)
    problem = {"num_vars": INPUTS, "names": [f"x{i}" for i in range(INPUTS)], "bounds": [[0, 1]] * INPUTS}

    def ours() -> np.ndarray:
        estimator = Estimator(at_a, at_b)
        return np.array([estimator.indices(each) for each in at_ab]).transpose(1, 2, 0).reshape(2, 3, outputs, INPUTS)

    def theirs() -> np.ndarray:
        found = [salib.analyze(problem, each, calc_second_order=False, seed=1) for each in interleaved]
        bounded = [[[each[s] + k * each[f"{s}_conf"] for each in found] for k in (0, -1, 1)] for s in ("S1", "ST")]
        return np.array(bounded)

    results = {"Waypost": timed(ours), "SALib": timed(theirs)}
    rows = [
        [
            name,
            f"{seconds:.3g}",
            f"{seconds / results['Waypost'][1]:.0f}",
            f"{np.abs(found[:, 0] - exact).max():.4f}",
            f"{((found[:, 1] <= exact) & (exact <= found[:, 2])).mean():.1%}",
        ]
        for name, (found, seconds) in results.items()
    ]
    title = f"Sobol indices with 95% bounds: {outputs} outputs, {INPUTS} inputs, N = {samples:,}"
    show(title, ["Tool", "CPU seconds", "Times Waypost's", "Largest error", "True values within the bounds"], rows)


def futures(count: int, seed: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Inputs of three kinds, and the failures of two problems."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(-50, 50, (count, INPUTS - 4)), columns=[f"x{i}" for i in range(INPUTS - 4)])
    # Whole numbers are held as floats, because EMA Workbench 2.5.3 fails to paste integer columns under pandas 3.
    x["years"], x["delay"] = 1.0 * rng.integers(1, 11, count), 1.0 * rng.integers(-5, 6, count)
    for name in ("demand", "uptake"):
        x[name] = pd.Categorical(rng.choice(["Central", "Slow", "Fast", "Step", "High"], count))
    planted = (x.x0 < -10) & (x.x1 > -25) & (x.years > 2) & x.demand.isin(["Fast", "Step", "High"])
    slope = x.x0 + x.x1 / 2 + x.x2**2 / 50 + 2 * x.delay + 15 * (x.demand == "Fast") + rng.normal(0, 10, count)
    noisy = rng.random(count) < np.where(planted, 0.9, 0.02)
    return x, {"a planted box with noise": noisy, "a curved boundary": (slope > 55).to_numpy()}


def in_our_box(limits: pd.DataFrame, x: pd.DataFrame) -> np.ndarray:
    inside = np.ones(len(x), bool)
    for limit in limits.itertuples():
        column = x[limit.uncertainty]
        if limit.side == "among":
            inside &= column.isin(limit.limit.replace(",", "").split()) != limit.limit.startswith("not ")
        else:
            inside &= {"at l": column.ge, "at m": column.le, "belo": column.lt}[limit.limit[:4]](limit.value)
    return inside


def prim(count: int = 100_000) -> None:
    """Each finds one box in the same table, and the boxes are scored in fresh futures."""
    with warnings.catch_warnings(action="ignore"):
        from ema_workbench.analysis.prim import Prim
        from ema_workbench.analysis.scenario_discovery_util import _in_box

    (x, problems), (fresh, answers), rows = futures(count, seed=1), futures(5 * count, seed=2), []
    wp.discover(
        x.head(500).assign(failed=problems["a curved boundary"][:500]), "failed > 0", uncertainties=list(x)
    )  # imports
    for problem, failed in problems.items():
        table = x.assign(failed=failed)
        ours, our_seconds = timed(
            lambda table=table: wp.discover(table, "failed > 0", uncertainties=list(x), boxes=1, density=0.8)
        )
        theirs, seconds = timed(lambda failed=failed: Prim(x, failed, threshold=0.8).find_box())
        steps, limits = theirs.peeling_trajectory, ours.tables["limits"]
        step = steps[steps["density"] >= 0.8]["coverage"].idxmax()
        for name, spent, inside, inputs in (
            ("Waypost", our_seconds, in_our_box(limits, fresh), limits["uncertainty"].nunique()),
            ("EMA Workbench", seconds, _in_box(fresh, theirs.box_lims[step]), steps["res_dim"][step]),
        ):
            shares = [f"{inside[answers[problem]].mean():.1%}", f"{answers[problem][inside].mean():.1%}"]
            rows.append([problem, name, f"{spent:.3g}", f"{spent / our_seconds:.0f}", *shares, int(inputs)])
    title = f"PRIM on {count:,} scenarios and {INPUTS} inputs: the widest box of density 80%, in fresh futures"
    show(title, ["Failures", "Tool", "CPU seconds", "Times Waypost's", "Coverage", "Density", "Inputs limited"], rows)


def market() -> None:
    start, cpu = time.perf_counter(), time.process_time()
    settings = {"samples": 2100, "rank_by": "first_median", "correlation": 0.8, "other_plans": False}
    found = wp.screen("victoria", options={"calendar": "compressed"}, quiet=True, **settings)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = [f"{found.facts['runs']:,}", f"{seconds:.0f}", f"{cpu:.0f}", f"{memory:.2f}"]
    show("Marasco's screening of the market, with factor fixing", ["Runs", "Seconds", "CPU seconds", "Peak GB"], [row])
    rows = []
    for each in found.tables["ranking"].itertuples():
        ours = [each.rank, f"`{each.uncertainty}`", f"{each.score:.3f}", each.outcome, "yes" if each.kept else ""]
        rows.append([*ours, list(THESIS).index(each.uncertainty) + 1, f"{THESIS[each.uncertainty]:.3f}"])
    show("Its ranking", ["Rank", "Uncertainty", "Index", "For", "Kept", "Thesis rank", "Thesis index"], rows)
    print(found.sentence)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["sobol", "prim"]:
        {"sobol": sobol, "prim": prim, "market": market}[part]()

"""The market's engine beside a straightforward Numba loop, as a Markdown table.

    python benchmarks/market.py

Times are the best of three, through the same runner as every method, with scenario set-up included.
"""

import time
from collections.abc import Callable

import numba
import numpy as np
from scipy.stats import spearmanr

from waypost.cases.market import Market
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

OFFERS, HALF_HOURS = 64, 48 * 11_688  # 2019 to 2050


def best(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    work()
    times = []
    for _ in range(3):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


@numba.njit
def plain_loop(demand, capacity, base, keep_order):
    """Revise, sort and clear the offers in every round: with argsort, or by insertion from the last round's order."""
    earned, offered, bids, order, paid = np.ones(OFFERS), np.ones(OFFERS), np.empty(OFFERS), np.arange(OFFERS), 0.0
    for load in demand:
        for i in range(OFFERS):
            bids[i] = base[i] / min(max(earned[i] / offered[i], 0.05), 0.85)
        if keep_order:
            for i in range(1, OFFERS):
                while i and bids[order[i - 1]] > bids[order[i]]:
                    order[i - 1], order[i] = order[i], order[i - 1]
                    i -= 1
        else:
            order = np.argsort(bids)
        price = 0.0
        for i in order:
            taken = min(load, capacity[i])
            load -= taken
            price = bids[i] if taken > 0 else price
            earned[i] += taken * bids[i]
            offered[i] += capacity[i] * bids[i]
        paid += price
    return paid / len(demand)


def baseline(keep_order: bool) -> float:
    rng, shape = np.random.default_rng(1), Market().case.profiles[0].ravel()
    demand, capacity, base = (
        5500 * np.resize(shape, HALF_HOURS),
        rng.uniform(30, 300, OFFERS),
        rng.uniform(2, 25, OFFERS),
    )
    return best(lambda: plain_loop(demand, capacity, base, keep_order))


def engine(runs: int, workers: int = 1, clock: Callable[[], float] = time.process_time, **options: object) -> float:
    """The seconds that one run takes, over random plans that each meet their own random scenarios."""
    runner, rng = Runner(Market(**options), workers), np.random.default_rng(1)
    spec = runner.spec
    jobs = [
        (plans(rng.integers(len(spec.actions), size=(1, spec.horizon, 1))), sample(spec, runs // 4, seed))
        for seed in range(4)
    ]
    return best(lambda: [runner.run(*job) for job in jobs], clock) / runs


def agreement(**options: object) -> None:
    """The compressed calendar against the half-hourly one, on the means of 40 random plans over 30 scenarios."""
    runners = [Runner(Market(calendar=calendar, **options)) for calendar in ("full", "compressed")]
    spec = runners[0].spec
    policy = plans(np.random.default_rng(2).integers(len(spec.actions), size=(40, spec.horizon, 1)))
    full, short = (runner.run(policy, sample(spec, 30, 2, "train")).outcomes.mean(axis=1).T for runner in runners)
    for name, a, b in zip(spec.objectives, full, short, strict=False):
        problem = runners[0].model.options.problem
        print(f"| {problem} | `{name}` | {spearmanr(a, b).statistic:.3f} | {a.mean():.3g} | {b.mean():.3g} |")


def main() -> None:
    sorting, inserting = baseline(False), baseline(True)
    rows = {"Plain Numba loop, 64 offers, argsort": sorting, "Plain Numba loop, insertion sort": inserting}
    calendars = {"Half-hourly": {}, "Daily rounds": {"window": 24}, "Compressed calendar": {"calendar": "compressed"}}
    extra = {}
    for name, options in calendars.items():
        runs = 2048 if options else 512
        rows[name], rows[f"{name}, with investment"] = (engine(runs, investment=on, **options) for on in (False, True))
        extra[name] = rows[f"{name}, with investment"] / rows[name] - 1
    print("| One run of 2019-2050 | CPU ms | Times as fast as argsort | As insertion sort |\n|---|---|---|---|")
    for name, seconds in rows.items():
        print(f"| {name} | {1000 * seconds:.3g} | {sorting / seconds:,.1f} | {inserting / seconds:,.1f} |")

    print("\n| Calendar | Cost of investment | Two cores against one |\n|---|---|---|")
    for name, options in calendars.items():
        one, two = (engine(2048 if options else 1024, workers, time.perf_counter, **options) for workers in (1, 2))
        print(f"| {name} | {extra[name]:+.0%} | {one / two:.2f} |")

    print("\n| Problem | Objective | Rank correlation | Half-hourly mean | Compressed mean |\n|---|---|---|---|---|")
    agreement(problem="marasco")
    agreement(problem="pei")
    agreement(problem="transition", case="victoria-2025")


if __name__ == "__main__":
    main()

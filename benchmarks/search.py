"""The searches beside pymoo, Platypus and EMA Workbench, as Markdown tables. Times are CPU seconds.

    taskset -c 0 python benchmarks/search.py [--full] [SECTION ...]

The sections are lake, problems, unseen, archive, closed-loop and market. `--full` gives every peer all the seeds.
It needs the `peers` extra.
"""

import argparse
import math
import random
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import moocore
import numba
import numpy as np

import waypost as wp
from waypost.analysis.fronts import hypervolume
from waypost.cases.lake import BENEFIT, Lake
from waypost.cases.market import Market
from waypost.search.archive import Archive, Members
from waypost.simulation.method import Task
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample
from waypost.study.settings import parse_method

OURS = ("eps-nsga2", "borg")
TEST_SEED = 16180


def timed(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - start


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def solve(runner, use, train, seed, futures=None, **settings):
    """`wp.solve` with one runner for all calls, so that a model is compiled once, as the peers' are.

    `futures` gives the scenarios a seed of their own.
    """
    scenarios = sample(runner.spec, train, futures or seed, "train")
    return parse_method({"use": use, **settings}).solve(Task(runner, scenarios, scenarios, seed))


def points(solution):
    return solution.tables["front"][solution.facts["objectives"]].to_numpy()


# The lake, as a peer's user would write it.


@numba.njit(fastmath=True, inline="always")
def power(x, q):
    """x^q to about 1e-6, from bit operations and polynomials, which Numba vectorises."""
    f = np.float32
    bits = f(x).view(np.int32)
    mantissa = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32)
    z = (mantissa - f(1)) / (mantissa + f(1))
    w = z * z
    series = z * (f(2.885390) + w * (f(0.961797) + w * (f(0.577078) + w * (f(0.412199) + w * f(0.352)))))
    y = max(q * (f(np.int32(bits >> 23)) - f(127) + series), f(-120))
    whole = np.floor(y + f(0.5))
    r = y - whole
    part = f(1) + r * (f(0.6931472) + r * (f(0.2402265) + r * (f(0.0555041) + r * (f(0.0096181) + r * f(0.0013334)))))
    return part * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@numba.njit(fastmath=True, error_model="numpy")
def lake_population(releases, b, q, threshold, inflow, discount):
    """Utility and reliability [2, P, S], with the scenarios in the inner loop."""
    outcomes = np.zeros((2, len(releases), len(b)), np.float32)
    for p in range(len(releases)):
        x, utility, safe = np.zeros_like(b), np.zeros_like(b), np.zeros_like(b)
        for t in range(releases.shape[1]):
            release, arriving, worth = releases[p, t], inflow[t], discount[t]
            for s in range(len(b)):
                raised = power(x[s], q[s])
                x[s] = x[s] - b[s] * x[s] + raised / (np.float32(1) + raised) + release + arriving[s]
                safe[s] += np.float32(x[s] < threshold[s])
                utility[s] += release * worth[s]
        outcomes[0, p], outcomes[1, p] = utility, safe / releases.shape[1]
    return outcomes


def lake_arrays(runner, scenarios):
    """The arguments of `lake_population` for the very futures that Waypost meets, noise included."""
    from scipy.optimize import brentq

    b, q, _, _, delta = scenarios.codes.T
    idle = runner.run(plans(np.zeros((1, 99, 1))), scenarios, ["series"])
    after = idle.series[0, :, :, runner.spec.position("peak_phosphorus")].T.astype(float)
    before = np.vstack([np.zeros(len(b)), after[:-1]])
    inflow = after - (1 - b) * before - before**q / (1 + before**q)
    threshold = [brentq(lambda x, b, q: x**q / (1 + x**q) - b * x, 0.01, 1.5, pair) for pair in zip(b, q, strict=True)]
    discount = BENEFIT * delta ** np.arange(99)[:, None]
    return [np.ascontiguousarray(array, np.float32) for array in (b, q, threshold, inflow, discount)]


def pymoo_front(evaluate, bounds, objectives, evaluations, seed, start=None):
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Whole(Problem):
        def _evaluate(self, x, out, *_, **__):
            out["F"] = evaluate(x)

    low, high = np.transpose(bounds)
    algorithm = NSGA2(pop_size=100) if start is None else NSGA2(pop_size=100, sampling=start)
    problem = Whole(n_var=len(bounds), n_obj=objectives, xl=low, xu=high)
    return minimize(problem, algorithm, ("n_eval", evaluations), seed=seed).F


def pymoo_lake(arrays, evaluations, seed, constants):
    def evaluate(x):
        return -np.percentile(lake_population(x.astype(np.float32), *arrays), 10, axis=2).T

    start = np.random.default_rng(seed).uniform(0, 0.1, (100, 99))
    start[: 21 * constants] = np.linspace(0, 0.1, 21 * constants)[:, None]
    return -pymoo_front(evaluate, [(0, 0.1)] * 99, 2, evaluations, seed, start)


def ema_lake_rate(arrays):
    """Evaluations a second of `robust_optimize` over a short search, with the compiled model."""
    import ema_workbench as ema

    cases = [[np.ascontiguousarray(array[..., s : s + 1]) for array in arrays] for s in range(len(arrays[0]))]

    def lake(case, **releases):
        utility, reliability = lake_population(np.array([list(releases.values())], np.float32), *cases[case]).ravel()
        return {"utility": utility, "reliability": reliability}

    model = ema.Model("lake", function=lake)
    model.uncertainties = [ema.IntegerParameter("case", 0, len(cases) - 1)]
    model.levers = [ema.RealParameter(f"release_{t:02}", 0, 0.1) for t in range(99)]
    model.outcomes = [ema.ScalarOutcome(name) for name in ("utility", "reliability")]
    measures = [
        ema.ScalarOutcome(f"robust_{name}", ema.ScalarOutcome.MAXIMIZE, name, lambda values: np.percentile(values, 10))
        for name in ("utility", "reliability")
    ]
    scenarios = [ema.Scenario(str(case), case=case) for case in range(len(cases))]
    with ema.SequentialEvaluator(model) as evaluator:
        _, seconds = timed(evaluator.robust_optimize, measures, scenarios, nfe=100, epsilons=[0.01, 0.01])
    return 100 / seconds


@numba.njit(fastmath=True)
def most_utility(b, q, threshold, inflow, worth, cells=400):
    """For each T, the most utility of any plan that keeps one lake safe for T years, by dynamic programming."""
    levels = np.linspace(0, threshold, cells)
    drift = (1 - b) * levels + levels**q / (1 + levels**q)
    value, most = np.full(cells, -1e9), np.zeros(100)
    value[0], most[0] = 0, 0.1 * worth.sum()
    for t in range(99):
        after = np.full(cells, -1e9)
        for i in range(cells):
            natural = drift[i] + inflow[t]
            for j in range(math.ceil(natural / levels[1]), min(int((natural + 0.1) / levels[1]) + 2, cells)):
                # Overshooting the largest release by part of a cell errs on the high side, as a ceiling should.
                after[j] = max(after[j], value[i] + worth[t] * (levels[j] - natural))
        value = after
        most[t + 1] = value.max() + 0.1 * worth[t + 1 :].sum()
    return most


def lake_ceiling(arrays):
    """A hypervolume that no set of plans can pass: each lake gets a plan of its own, made with hindsight.

    A plan with a tenth percentile of T safe years keeps at least 180 of the 200 lakes safe for that long.
    """
    b, q, threshold, inflow, discount = (array.astype(float) for array in arrays)
    worth = np.percentile(discount, 10, axis=1)
    most = [most_utility(b[s], q[s], threshold[s], inflow[:, s].copy(), worth) for s in range(len(b))]
    return np.sort(most, axis=0)[len(b) // 10, 1:].sum() / 99


def lake(full):
    runner, seeds, budget = Runner(Lake(), workers=1), range(1, 11 if full else 6), 20_000
    _, first = timed(solve, runner, "eps-nsga2", 200, 0, evaluations=200)
    futures = {seed: lake_arrays(runner, sample(runner.spec, 200, seed, "train")) for seed in seeds}
    pymoo_lake(futures[1], 100, 0, True)
    searches = {
        f"Waypost {use}": lambda seed, use=use: points(solve(runner, use, 200, seed, evaluations=budget))
        for use in OURS
    }
    searches["pymoo, from constant plans"] = lambda seed: pymoo_lake(futures[seed], budget, seed, True)
    runs = {name: [timed(search, seed) for seed in seeds] for name, search in searches.items()}
    runs["pymoo, from random plans"] = [timed(pymoo_lake, futures[1], budget, 1, False)]
    rates = {name: budget / median(seconds for _, seconds in results) for name, results in runs.items()}
    ours = rates["Waypost eps-nsga2"]
    rows = [
        [
            name,
            f"{rates[name]:,.0f}",
            f"{ours / rates[name]:.1f}",
            ", ".join(f"{hypervolume(front, [1, 1], [0, 0]):.3f}" for front, _ in results),
            f"{min(front[:, 1].max() for front, _ in results):.3f}",
        ]
        for name, results in runs.items()
    ]
    rate = ema_lake_rate(futures[1])
    rows.append(["EMA Workbench, 100 evaluations", f"{rate:,.0f}", f"{ours / rate:,.0f}", "", ""])
    rows.append(
        ["Ceiling for any search", "", "", ", ".join(f"{lake_ceiling(futures[seed]):.3f}" for seed in seeds), ""]
    )
    header = [
        "Search",
        "Evaluations a second",
        "eps-nsga2 over it",
        "Hypervolume, by seed",
        "Top reliability, worst seed",
    ]
    table("The lake: 99 releases, 200 scenarios, tenth percentiles, 20,000 evaluations", header, rows)
    print(f"\nEach seed has its own scenarios. Compiling, or loading compiled code, took {first:.1f} s once.")
    print("The peers get the noise ready drawn, and compute only the two objectives.")
    print("The ceiling gives each lake a plan of its own, made with hindsight by dynamic programming on a grid.")


# Test problems. Every library calls the same plain-Python function, once for each evaluation.


class Problem(NamedTuple):
    function: Callable[[list[float]], list[float]]
    bounds: list[tuple[float, float]]
    epsilon: float
    reference: list[float]


def zdt1(x):
    g = 1 + 9 * sum(x[1:]) / (len(x) - 1)
    return [x[0], g - math.sqrt(x[0] * g)]


def zdt3(x):
    first, second = zdt1(x)
    return [first, second - first * math.sin(10 * math.pi * first)]


def dtlz2(x, objectives=3):
    radius, values = 1 + sum((each - 0.5) ** 2 for each in x[objectives - 1 :]), []
    for angle in x[: objectives - 1]:
        values.append(radius * math.sin(angle * math.pi / 2))
        radius *= math.cos(angle * math.pi / 2)
    return [radius, *reversed(values)]


def dtlz7(x):
    g = 2 + 9 * sum(x[2:]) / (len(x) - 2)
    return [*x[:2], g * (3 - sum(each / g * (1 + math.sin(3 * math.pi * each)) for each in x[:2]))]


def uf1(x):
    gaps = [(each - math.sin(6 * math.pi * x[0] + j * math.pi / len(x))) ** 2 for j, each in enumerate(x[1:], 2)]
    return [x[0] + 2 * sum(gaps[1::2]) / len(gaps[1::2]), 1 - math.sqrt(x[0]) + 2 * sum(gaps[::2]) / len(gaps[::2])]


def kursawe(x):
    near = sum(-10 * math.exp(-0.2 * math.hypot(*x[i : i + 2])) for i in range(2))
    return [near, sum(abs(each) ** 0.8 + 5 * math.sin(each**3) for each in x)]


UNIT = [(0.0, 1.0)]
PROBLEMS = {"ZDT1": Problem(zdt1, UNIT * 30, 0.01, [1.1] * 2), "DTLZ2": Problem(dtlz2, UNIT * 12, 0.05, [1.1] * 3)}
UNSEEN = {
    "ZDT3": Problem(zdt3, UNIT * 30, 0.01, [1.1] * 2),
    "Kursawe": Problem(kursawe, [(-5.0, 5.0)] * 3, 0.05, [-14, 1]),
    "UF1": Problem(uf1, UNIT + [(-1.0, 1.0)] * 29, 0.01, [1.1] * 2),
    "DTLZ7": Problem(dtlz7, UNIT * 22, 0.05, [1.1, 1.1, 6.6]),
    "DTLZ2, 5 objectives": Problem(lambda x: dtlz2(x, 5), UNIT * 14, 0.15, [1.1] * 5),
}
BUDGET = 10_000


def by_waypost(use):
    def search(problem, seed):
        names = [f"f{i}" for i in range(len(problem.reference))]
        model = wp.from_function(
            lambda **levers: dict(zip(names, problem.function(list(levers.values())), strict=True)),
            levers={f"x{i}": wp.Real(*ends) for i, ends in enumerate(problem.bounds)},
            outcomes=dict.fromkeys(names, wp.Minimize()),
        )
        settings = {"evaluations": BUDGET, "epsilons": dict.fromkeys(names, problem.epsilon)}
        return points(wp.solve(model, use, train=1, seed=seed, workers=1, quiet=True, **settings))

    return search


def by_platypus(problem, seed, algorithm=None):
    import platypus

    posed = platypus.Problem(len(problem.bounds), len(problem.reference), function=lambda x: problem.function(x[:]))
    posed.types[:] = [platypus.Real(*ends) for ends in problem.bounds]
    random.seed(seed)
    search = (algorithm or platypus.EpsNSGAII)(posed, epsilons=[problem.epsilon] * posed.nobjs)
    search.run(BUDGET)
    return np.array([solution.objectives[:] for solution in search.result])


def by_ema(problem, seed):
    from ema_workbench.em_framework.optimization import GenerationalBorg

    return by_platypus(problem, seed, GenerationalBorg)


def by_pymoo(problem, seed):
    def evaluate(population):
        return np.array([problem.function(x) for x in population.tolist()])

    return pymoo_front(evaluate, problem.bounds, len(problem.reference), BUDGET, seed)


SEARCHES = {f"Waypost {use}": by_waypost(use) for use in OURS}
SEARCHES |= {"Platypus ε-NSGA-II": by_platypus, "EMA Workbench Borg": by_ema, "pymoo NSGA-II": by_pymoo}


def compare(title, problems, seeds):
    """`seeds` holds how many each search gets, in the order of `SEARCHES`."""
    by_waypost("borg")(PROBLEMS["ZDT1"], 0)  # imports are no part of a search
    rows = []
    for name, problem in problems.items():
        runs = {
            label: [timed(search, problem, seed) for seed in range(1, count + 1)]
            for (label, search), count in zip(SEARCHES.items(), seeds, strict=True)
            if count
        }
        times = {label: median(seconds for _, seconds in results) for label, results in runs.items()}
        for label, results in runs.items():
            volumes = [moocore.hypervolume(front, ref=problem.reference) for front, _ in results]
            spread = f"{min(volumes):.4f} to {max(volumes):.4f}"
            share = times[label] / times["Platypus ε-NSGA-II"]
            rows.append(
                [name, label, len(results), f"{median(volumes):.4f}", spread, f"{times[label]:.2f}", f"{share:.3f}"]
            )
    table(title, ["Problem", "Search", "Seeds", "Median hypervolume", "Range", "Seconds", "Of Platypus's"], rows)


def problems(full):
    compare("ZDT1 and DTLZ2, 10,000 evaluations", PROBLEMS, [10] * 5 if full else [10, 10, 10, 2, 10])


def unseen(full):
    compare("Problems that played no part in tuning, 10,000 evaluations", UNSEEN, [10] * 5 if full else [3, 3, 1, 0, 3])


def archive(full):
    import platypus

    rows = []
    for objectives, epsilon in (2, 1e-4), (3, 0.004), (5, 0.02):
        costs = np.abs(np.random.default_rng(1).normal(size=(50_000, objectives)))
        costs /= np.linalg.norm(costs, axis=1, keepdims=True)
        members = Members(np.zeros((len(costs), 30)), costs, costs, np.zeros(len(costs)), np.zeros(len(costs), int))
        ours, used = Archive(np.full(objectives, epsilon)), 0
        while len(ours) < 5000:
            ours.add(members[used : (used := used + 100)])
        size, posed = len(ours), platypus.Problem(1, objectives)
        solutions = [platypus.Solution(posed) for _ in range(size + 20)]
        for solution, row in zip(solutions, [*ours.members.costs, *costs[used:]], strict=False):
            solution.objectives[:] = row.tolist()
        theirs = platypus.EpsilonBoxArchive([epsilon])
        theirs._contents = solutions[:size]  # adding them one at a time would take minutes
        slow = sum(timed(theirs.add, solution)[1] for solution in solutions[size:]) / 20
        fast = sum(timed(ours.add, members[start : start + 100])[1] for start in range(used, used + 500, 100)) / 500
        rows.append([objectives, f"{size:,}", f"{fast * 1e6:,.0f}", f"{slow * 1e6:,.0f}"])
    table(
        "Microseconds to offer a candidate to a large archive", ["Objectives", "Members", "Waypost", "Platypus"], rows
    )


THESIS = {"Robust DQN": (0.36, 0.77), "DQN-URBE": (0.40, 0.72), "EPOpt": (0.18, 0.79)}
"""Mean utility and reliability on the test ranges, from Pei (2021), Table 8.2."""


def closed_loop(full):
    runner, rows = Runner(Lake("complex"), workers=1), []
    test = sample(runner.spec, 5000, TEST_SEED, "test")
    settings = {"objectives": ["utility", "reliability", "peak_phosphorus"], "robustness": "mean"}
    for policy in "plan", "rbf", "tree":
        for seed in range(1, 4 if full else 2):
            solution, seconds = timed(solve, runner, "borg", 200, seed, policy=policy, **settings)
            means, cells = runner.run(solution.policy, test).outcomes.mean(1)[:, :2], []
            for target in THESIS.values():
                margins = (means - target).min(1)
                cells.append("({:.3f}, {:.3f}), {:+.3f}".format(*means[margins.argmax()], margins.max()))
            rows.append([policy, seed, len(means), f"{seconds:.1f}", *cells])
    header = ["Policy", "Seed", "Front", "Seconds", *(f"{name} {target}" for name, target in THESIS.items())]
    table("The complex-objective lake: searched on the training ranges, run on 5,000 test scenarios", header, rows)
    print("\nEach cell has the front's nearest (utility, reliability) and its margin in the worse of the two.")


def market(full):
    runner = Runner(Market(calendar="compressed", decisions=[2022, 2030, 2038, 2046]), workers=1)
    scenarios = 50 if full else 10
    exact, seconds = timed(solve, runner, "exhaustive", scenarios, 1)
    facts, front = exact.facts, points(exact)
    signs = np.array(list(facts["signs"].values()))

    def volume(values):
        return moocore.hypervolume(values, ref=list(facts["reference"].values()), maximise=signs > 0)

    rows = [["exhaustive", "default", f"{facts['evaluations']:,}", len(front), "100%", f"{seconds:.1f}"]]
    fine = dict(zip(facts["objectives"], np.maximum(np.ptp(front, axis=0), 1e-6) / 1000, strict=True))
    budget, variants = facts["evaluations"] // 10, {"default": {}, "fine epsilons": {"epsilons": fine}}
    for use in OURS:
        for label, settings in (variants | {"no forecast": {"forecast": False}}).items():
            runs = [
                timed(solve, runner, use, scenarios, seed, futures=1, evaluations=budget, **settings)
                for seed in (1, 2, 3)
            ]
            shares = ", ".join(f"{volume(points(found)) / volume(front):.2%}" for found, _ in runs)
            rows.append([use, label, f"{budget:,}", len(runs[0][0].policy), shares, f"{runs[0][1]:.1f}"])
    header = ["Search", "Settings", "Plans run", "Front", "Of the exact hypervolume, by seed", "Seconds"]
    table(f"The market with 10 actions at 4 dates, 5 objectives and {scenarios} scenarios", header, rows)


SECTIONS = {each.__name__.replace("_", "-"): each for each in (lake, problems, unseen, archive, closed_loop, market)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    for name in set(arguments.sections) - SECTIONS.keys():
        parser.error(f"unknown section {name!r}; choose from {', '.join(SECTIONS)}")
    warnings.filterwarnings("ignore", module="ema_workbench")
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments.full)

"""The runs of a search as one solution: a merged front, each run's curve, and their spread."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from waypost.analysis.fronts import hypervolume, reference_point
from waypost.search.archive import Archive
from waypost.search.run import Outcome, Problem
from waypost.simulation.method import Solution, Task
from waypost.simulation.rules.tree import rules
from waypost.simulation.taken import as_taken


def merged(task: Task, problem: Problem, runs: Sequence[Outcome], kind: str, given: Mapping[str, float]) -> Solution:
    """`kind` starts each policy's name, and `given` holds any part of the reference point that the user chose."""
    goals, names = problem.goals, problem.goals.objectives
    archive = Archive(problem.epsilons)
    for seed, run in enumerate(runs, 1):
        archive.add(replace(run.members, origin=np.full(len(run.members), seed)))
    members = archive.front()
    members = members[np.lexsort(members.costs.T[::-1])]
    policy = problem.encoding.policy(members.genes)
    if kind == "plan":
        policy = replace(policy, arrays={"plan": as_taken(task.runner, policy.arrays["plan"], task.train)})
    policy = replace(policy, names=[f"{kind}-{number + 1}" for number in range(len(policy))])
    front = pd.DataFrame({"policy": policy.names} | dict(zip(goals.columns, members.values.T, strict=True)))

    points = members.values[:, : len(names)]
    everything = np.concatenate([points, *(run.fronts[-1] for run in runs)])
    past_worst = reference_point(everything, goals.signs, 0 if problem.epsilons is None else problem.epsilons)
    reference = dict(zip(names, past_worst.tolist(), strict=True)) | dict(given)

    def volume(values: Any) -> float:
        return hypervolume(values, goals.signs, list(reference.values()))

    curves = [
        [
            {"seed": seed, **point, "hypervolume": volume(values)}
            for point, values in zip(run.curve, run.fronts, strict=True)
        ]
        for seed, run in enumerate(runs, 1)
    ]
    spread = [
        {name: curve[-1][name] for name in ("seed", "evaluations", "hypervolume")}
        | {"found": len(run.fronts[-1]), "kept": int((members.origin == seed).sum()), "stopped": run.stopped}
        for seed, (run, curve) in enumerate(zip(runs, curves, strict=True), 1)
    ]
    tables = {"front": front, "curve": pd.DataFrame([point for curve in curves for point in curve])}
    tables["spread"] = pd.DataFrame(spread)
    if kind == "tree":
        tables["rules"] = pd.DataFrame({"policy": policy.names, "text": rules(task.spec, policy)})
    if not archive.feasible:
        front["misses"] = misses = goals.misses(members.values[0])
        task.say(f"nothing met the constraints; the nearest miss has {misses}; loosen them, or search for longer")
    facts = {
        "objectives": names,
        "signs": dict(zip(names, goals.signs.astype(int).tolist(), strict=True)),
        "robustness": {name: column.measure.name for name, column in goals.columns.items()},
        "epsilons": {} if problem.epsilons is None else dict(zip(names, problem.epsilons.tolist(), strict=True)),
        "constraints": [str(condition) for condition, _ in goals.conditions],
        "feasible": archive.feasible,
        "evaluations": int(tables["spread"]["evaluations"].sum()),
        "reference": reference,
        "hypervolume": volume(points) if archive.feasible else 0.0,
    }
    return Solution(facts, tables, spec=task.spec, policy=policy, seeds=members.origin.tolist())

"""Fixed plans: an action for every step, whatever happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from waypost.errors import InputError, at
from waypost.model.simulator import Array, Leaves
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.policy import Arrays, Policy, Rule, View


@dataclass(frozen=True)
class Plan(Rule):
    """`arrays["plan"]` holds the action codes [P, T, L]."""

    observes = False

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        return arrays["plan"][:, view.t, None], memory


def plans(codes: Floats, names: Sequence[str] | None = None) -> Policy:
    """The policies that follow the plans [P, T, L]."""
    names = names or [f"plan-{number + 1}" for number in range(len(codes))]
    return Policy(Plan(), {"plan": np.asarray(codes, float)}, names)


def encode_plan(spec: Spec, plan: Any = None) -> Floats:
    """The codes [T, L] of one action for every step, or of a list. By default, the idle or nominal action."""
    if plan is None:
        return np.tile(spec.default_action, (spec.horizon, 1))
    if isinstance(plan, pd.Series):  # a row of `plan_table`, maybe with other columns
        columns = plan_table(spec, plans(encode_plan(spec)[None])).columns[1:]
        for missing in columns.difference(plan.index):
            raise InputError(f"the plan has no {missing!r}; give a row of a solution's table(), or a list of actions")
        plan = [
            dict(zip(spec.levers, step, strict=True)) for step in plan[columns].to_numpy().reshape(spec.horizon, -1)
        ]
    actions = list(plan) if isinstance(plan, list | tuple | np.ndarray) else [plan]
    if len(actions) not in (1, spec.horizon):
        raise InputError(f"the plan has {len(actions)} actions; give one, or one for each of the {spec.horizon} steps")
    codes = []
    for step, action in enumerate(actions, 1):
        with at(f"step {step} of the plan" if len(actions) > 1 else "plan"):
            codes.append(spec.encode_action(action))
    return np.tile(codes, (spec.horizon // len(actions), 1))


def plan_table(spec: Spec, policy: Policy) -> pd.DataFrame:
    """A row for each plan, and a column of values or action names for each step and lever."""
    columns: dict[str, Any] = {"policy": list(policy.names)}
    for t, date in enumerate(spec.dates):
        for i, (lever, space) in enumerate(spec.levers.items()):
            label = lever if spec.horizon == 1 else date if len(spec.levers) == 1 else f"{lever} {date}"
            columns[label] = space.column(policy.arrays["plan"][:, t, i])
    return pd.DataFrame(columns)

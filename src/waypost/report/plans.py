"""Plans and routes in words."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from waypost.analysis.wording import listed
from waypost.files.spelling import readable
from waypost.model.spaces import Choice, Space
from waypost.model.spec import Spec
from waypost.simulation.rules.plan import Plan
from waypost.study.results import Results


def route_words(spec: Spec, route: Sequence[Any]) -> str:
    """A sequence of actions as its changes: "wait, then dam from 2040"."""
    changes = [
        (spec.actions[int(action)], next(steps)[0]) for action, steps in groupby(enumerate(route), lambda x: x[1])
    ]
    if len(changes) == 1:
        return f"{changes[0][0]} throughout"
    dates = [f"step {date}" if date == str(t + 1) else date for t, date in enumerate(spec.dates)]
    words = [action + f" from {dates[t]}" * (t > 0) for action, t in changes]
    return ", then ".join(words[:8]) + f", and {len(words) - 8} more changes" * (len(words) > 8)


def plan_words(results: Results, method: str) -> list[str]:
    """What each of a method's policies does, where that fits on a line."""
    policy, spec = results.solution(method).policy, results.spec
    if not (isinstance(policy.rule, Plan) and spec.levers):
        return [""] * len(policy)
    if spec.actions:
        return [route_words(spec, plan[:, 0].tolist()) for plan in policy.arrays["plan"]]

    def lever(space: Space, codes: Any) -> str:
        if isinstance(space, Choice):
            return listed([space.labels[int(code)] for code in dict.fromkeys(codes)], "or")
        return " to ".join(dict.fromkeys(map(readable, (codes.min(), codes.max()))))

    levers = list(enumerate(spec.levers.items()))[:8]
    more = ", …" * (len(levers) < len(spec.levers))
    return [
        ", ".join(f"{name} {lever(space, plan[:, i])}" for i, (name, space) in levers) + more
        for plan in policy.arrays["plan"]
    ]

"""What a model reports, and which way is better."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from waypost.errors import unknown

OverTime = Literal["sum", "mean", "share", "last", "min", "max"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A number that each step reports, combined over the run as `over_time` says.

    "mean" weights steps by their length, over the steps that ran. "share" does so over the whole horizon, so that
    steps after an early end count as 0.
    """

    unit: str = ""
    over_time: OverTime = "sum"
    objective: bool = True
    """False leaves the outcome out of a method's objectives unless the method names it."""

    sign: ClassVar[int] = 0
    """+1 if more is better, -1 if less is, 0 if neither."""

    def __post_init__(self) -> None:
        if self.over_time not in get_args(OverTime):
            raise unknown("over_time", self.over_time, get_args(OverTime))


class Minimize(Outcome):
    """Less is better."""

    sign = -1


class Maximize(Outcome):
    """More is better."""

    sign = 1


class Info(Outcome):
    """Recorded, but not optimised."""


class Reward(Outcome):
    """A reward of the model's own. More is better, but it is an objective only where a method names it."""

    sign = 1

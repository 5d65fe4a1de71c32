"""The market as a model: a case, a decision problem and a calendar."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any

from waypost.cases.market.calendar import WINDOWS
from waypost.cases.market.case import Case, read_case
from waypost.cases.market.outcomes import declare_outcomes
from waypost.cases.market.settings import Levers, Options, checked
from waypost.cases.market.uncertainties import declare
from waypost.errors import InputError, at, unknown
from waypost.model.base import Model
from waypost.model.spaces import Choice

if TYPE_CHECKING:
    from waypost.cases.market.simulator import MarketSimulator

NO_ACTION = "no-action"


class Market(Model):
    """A wholesale electricity market: by default Victoria, with the decision problem of Marasco (2021).

    `case` is "victoria-2020", "victoria-2025" or a folder, and `problem` one of its problems. `window` is the hours
    in a round; a "compressed" `calendar` stands 128 rounds for each month. `monthly` reports months, not years.
    `investment`, the `decisions` (years), the `actions` (names with lever settings) and whether levers are `lasting`
    replace the case's own.
    """

    idle = NO_ACTION

    def __init__(
        self,
        case: str | PathLike[str] | Case = "victoria-2020",
        problem: str | None = None,
        window: float = 0.5,
        calendar: str = "full",
        investment: bool | None = None,
        monthly: bool = False,
        decisions: Sequence[int] | None = None,
        actions: Mapping[str, Mapping[str, Any]] | None = None,
        lasting: bool | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Options.model_fields}
        self.options = options = checked(Options, given)
        if options.window not in WINDOWS:
            raise InputError(f"window: {window!r} hours is not offered; choose from {', '.join(map(str, WINDOWS))}")
        if not isinstance(case, str | PathLike | Case):
            raise InputError(f"case: {case!r} is not a name or a folder; give one, such as 'victoria-2025'")
        self.case = case if isinstance(case, Case) else read_case(case)
        file = self.case.settings
        if (name := options.problem or file.problem) not in file.problems:
            raise unknown("problem", name, file.problems)
        replaced = {
            key: value for key in ("decisions", "actions", "lasting") if (value := getattr(options, key)) is not None
        }
        self.problem = file.problems[name].model_copy(update=replaced)
        self.investment = file.investment if options.investment is None else options.investment
        if self.investment and self.case.investment is None:
            raise InputError(f"investment needs an investment.csv in {self.case.paths['case'].parent}; add one")

        with at(self.case.paths["case"]):
            self.spaces, self.uncertainties = declare(self.case, self.problem, self.investment)
            self.outcomes = declare_outcomes(self.problem.objectives)
        self.menu = {**self.problem.actions, NO_ACTION: Levers()}
        if self.problem.actions.get(NO_ACTION, Levers()) != Levers():
            raise InputError(f"actions: {NO_ACTION!r} sets a lever; give that action another name")
        self.actions = Choice(list(self.menu), nominal=NO_ACTION)

        end = min(self.problem.end_year or file.end_year, file.end_year)
        self.dates = self.years = [*self.problem.decisions, end + 1]
        if any(later <= year for year, later in pairwise([file.scenario_start - 1, *self.years])):
            raise InputError(
                f"decisions: {self.years[:-1]} must be increasing years from {file.scenario_start} to {end}"
            )
        self.horizon = len(self.problem.decisions)
        months = [f"-{month:02}" for month in range(1, 13)] if options.monthly else [""]
        self.periods = [
            [f"{year}{month}" for year in range(*step) for month in months] for step in pairwise(self.years)
        ]
        self.files = list(self.case.paths.values())
        self.notes = file.notes

    def simulator(self) -> "MarketSimulator":
        from waypost.cases.market.simulator import MarketSimulator

        return MarketSimulator(self)

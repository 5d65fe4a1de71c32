"""Lays a case out as the arrays that the engine reads."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waypost.cases.market import records as r
from waypost.cases.market.calendar import build_calendar
from waypost.cases.market.case import Case
from waypost.cases.market.timeline import build_months, build_outlooks
from waypost.files import limits

RF1_BOUNDS = ((0.16, 0.16, 1.10, 23.02, 8.30), (8.00, 0.95, 107.75, 213.72, 358.36))
"""Marasco's Table E.1, with the labels of the two prices put right."""
SHAPES = {r.WIND: r.WIND_ROW, r.SOLAR: r.SOLAR_ROW}


class Bidder(NamedTuple):
    """Plant with the same values of all these bids as one, and shares one history. Those that burn fuel sort first."""

    source: int
    technology: int
    dispatch_class: int
    emission_factor: float
    pooled: bool
    which: int
    """A scheduled station's row, or the vintage of wind and solar plant."""


def _table(dtype: np.dtype[Any], length: int, columns: Any = (), **more: Any) -> r.Table:
    """A record array from those `columns` that its fields name, and `more`."""
    table = np.zeros(length, dtype)
    for name, values in ({name: columns[name] for name in r.fields(dtype) if name in columns} | more).items():
        table[name] = values
    return table


def _bidder(unit: Any, row: int) -> Bidder:
    scheduled = unit.dispatch_class == r.SCHEDULED
    if unit.source == r.BATTERY or (unit.source == r.HYDRO and scheduled):
        return Bidder(unit.source, unit.technology, r.SCHEDULED, unit.emission_factor, True, 0)
    which = max(unit.opens // 12, 0) if unit.source in SHAPES else row if scheduled else 0
    return Bidder(unit.source, unit.technology, unit.dispatch_class, unit.emission_factor, False, which)


def _bidders(case: Case, fleet: pd.DataFrame, new: pd.DataFrame, rollout: int) -> tuple[r.Table, list[int], list[int]]:
    """The bidders, and the position among them of each row of the fleet and of each candidate."""
    units = [_bidder(unit, row) for row, unit in enumerate(fleet.itertuples())]
    staged = (fleet["status"] != r.EXISTING) & fleet["source"].isin(SHAPES)
    later = [
        unit._replace(which=unit.which + k) for unit, s in zip(units, staged, strict=True) if s for k in range(rollout)
    ]
    kinds = case.technologies.iloc[new["technology"]]
    entrants = [
        Bidder(source, technology, r.SCHEDULED if source == r.BATTERY else r.ENTRANT, factor, source == r.BATTERY, 0)
        for source, technology, factor in zip(kinds["source"], kinds.index, kinds["emission_factor"], strict=True)
    ]
    ordered = sorted({*units, *later, *entrants})
    limits.within(len(ordered), 2**r.BIDDER_BITS - 1, "bidders")
    frame, place = pd.DataFrame(ordered), {bidder: position for position, bidder in enumerate(ordered)}
    table = _table(
        r.BIDDER,
        len(frame),
        frame,
        shape=[SHAPES.get(source, r.FLAT_ROW) for source in frame["source"]],
        emission_rank=np.unique(frame["emission_factor"], return_inverse=True)[1],
    )
    return table, [place[each] for each in units], [place[each] for each in entrants]


def build_inputs(
    case: Case, window: float, compressed: bool, investment: bool, monthly: bool, rollout: int
) -> tuple[r.Inputs, r.Table]:
    """The inputs, and the bidders that a thread's scratch space starts from. `rollout` is the longest roll-out."""
    first, file, rules = case.first_year, case.settings, case.settings.market
    origin = 12 * (first - 1970)
    fleet = case.fleet.assign(opens=case.fleet["opens"] - origin, closes=case.fleet["closes"] - origin)
    new = case.investment if investment and case.investment is not None else pd.DataFrame({"technology": []}, dtype=int)
    bidders, unit_bidders, new_bidders = _bidders(case, fleet, new, rollout)
    candidates = _table(r.CANDIDATE, len(new), new, bidder=new_bidders)
    if len(new):
        candidates["capital_cost"], candidates["fixed_cost"] = (
            1000 * new[["capital_cost_per_kw", "fixed_cost_per_kw"]].T.to_numpy()
        )
        candidates["life"], candidates["lead"] = new["life_years"], new["lead_years"]
        candidates["build_limit"] = new["build_limit_mw"]
    solar = np.flatnonzero(case.technologies["source"] == r.SOLAR)
    settings = _table(
        r.SETTINGS,
        1,
        dict(rules),
        import_intensity=rules.import_t_per_mwh,
        first_year=first,
        base_year=file.base_year - first,
        scenario_month=12 * (file.scenario_start - first),
        rooftop_technology=solar[0] if len(solar) else len(case.technologies),
        monthly=monthly,
    )
    units = _table(
        r.UNIT, len(fleet), fleet, capacity=fleet["capacity_mw"], storage=fleet["storage_mwh"], bidder=unit_bidders
    )
    months = build_months(case)
    years, emitters = len(months) // 12, int((bidders["source"] <= r.OTHER).sum())
    sizes = [len(r.fields(r.LEVERS)), r.MEMORY_YEARS * r.REMEMBERED_COUNT, r.REWARDED, years, years]
    sizes += [len(new) * years, 2 * len(new), 2 * len(bidders), emitters]
    inputs = r.Inputs(
        settings,
        _table(r.TECHNOLOGY, len(case.technologies), case.technologies),
        units,
        candidates,
        months,
        build_outlooks(case, len(months)),
        *build_calendar(case.profiles, window, compressed),
        np.array(RF1_BOUNDS),
        r.Layout(*accumulate(sizes)),
    )
    return inputs, bidders

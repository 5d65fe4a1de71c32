"""The rounds of each month: every window of every day, or a compressed calendar that stands for them."""

from typing import NamedTuple

import numpy as np

from waypost.cases.market import records as r
from waypost.cases.market.profiles import SLOTS
from waypost.model.spaces import Floats

WINDOWS = (0.5, 1, 2, 3, 4, 6, 8, 12, 24)
MONTH_DAYS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
COMPRESSED_ROUNDS = 8
WEIGHTS = np.array([1.0, 0.4, 0.15, 0.15])
"""Each series' rough size beside demand, for judging which days and which rounds are alike."""


class Calendar(NamedTuple):
    """See `records.Inputs`."""

    rounds: r.Table
    days: r.Table
    row_hours: r.Table


def month_profiles(profiles: Floats) -> list[Floats]:
    """The profiles [series, day, 48] of the 12 months and a leap February, each with a mean demand of 1."""
    months = np.split(profiles, np.cumsum(MONTH_DAYS)[:-1], axis=1)
    months.append(np.concatenate([months[1], months[1][:, -1:]], axis=1))
    return [np.concatenate([month[:1] / month[0].mean(), month[1:]]) for month in months]


def _merged(points: Floats, count: int, importance: Floats, adjacent: bool) -> Floats:
    """Ward's clustering of the rows of `points`, as membership [count, n]. Important rows resist merging."""
    members, size, means = np.eye(len(points)), importance.copy(), points.copy()
    while (n := len(members)) > count:
        squares = np.einsum("ik,ik->i", means, means)
        cost = (squares[:, None] + squares - 2 * np.einsum("ik,jk->ij", means, means)) / (1 / size[:, None] + 1 / size)
        open_pairs = np.eye(n, k=1, dtype=bool) if adjacent else ~np.tri(n, dtype=bool)
        i, j = divmod(int(np.where(open_pairs, cost.round(12), np.inf).argmin()), n)
        means[i] = (size[i] * means[i] + size[j] * means[j]) / (size[i] + size[j])
        size[i] += size[j]
        members[i] += members[j]
        kept = np.arange(n) != j
        members, size, means = members[kept], size[kept], means[kept]
    return members


def _compress(month: Floats, hours: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge like days, then like neighbouring rounds. Means keep all energy; high loads are the last to be merged."""
    scaled = month * WEIGHTS[:, None, None]
    load = scaled[r.DEMAND_ROW] - scaled[r.DEMAND_ROW + 1 :].sum(axis=0)

    def importance(peaks: Floats) -> Floats:
        return np.asarray(np.exp(8 * (peaks - peaks.max())))

    days = _merged(np.hstack(list(scaled)), r.LANES, importance(load.max(axis=1)), adjacent=False)
    rounds = _merged(np.vstack(list(scaled)).T, COMPRESSED_ROUNDS, importance(load.mean(axis=0) / 2), adjacent=True)
    means = (days / days.sum(axis=1, keepdims=True)) @ month @ (rounds / rounds.sum(axis=1, keepdims=True)).T
    return means, days.sum(axis=1), rounds @ hours


def _in_lanes(month: Floats, days: Floats, hours: Floats, groups: int) -> tuple[Floats, Floats]:
    """The rows [row, round, LANES] and the days [group, LANES]. Spare lanes repeat the last day and stand for none."""
    spare = groups * r.LANES - len(days)
    month, days = np.pad(month, [(0, 0), (0, spare), (0, 0)], mode="edge"), np.pad(days, (0, spare))
    rows = np.concatenate([month, np.ones_like(month[:1]), np.outer(days, hours)[None]])
    rows = rows.reshape(len(rows), groups, r.LANES, -1).swapaxes(2, 3)
    return rows.reshape(len(rows), -1, r.LANES), days.reshape(groups, r.LANES)


def aligned(shape: tuple[int, ...]) -> r.Table:
    """Float32 zeros that start on a cache line, as a load across two takes twice as long."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + r.LANES, np.float32)
    start = -buffer.ctypes.data % (4 * r.LANES) // 4
    return buffer[start : start + size].reshape(shape)


def build_calendar(profiles: Floats, window: float, compressed: bool) -> Calendar:
    slots, months = round(2 * window), []
    for half_hourly in month_profiles(profiles):
        month = half_hourly.reshape(len(r.SERIES), -1, SLOTS // slots, slots).mean(axis=3)
        parts = month, np.ones(month.shape[1]), np.full(month.shape[2], window)
        months.append(_in_lanes(*_compress(month, parts[2]), 1) if compressed else _in_lanes(*parts, 2))
    rows, days = (np.array(part) for part in zip(*months, strict=True))
    rounds = aligned(rows.shape)
    rounds[:] = rows
    return Calendar(rounds, days.astype(np.float32), (rows * rows[:, r.HOURS_ROW, None]).sum(axis=(2, 3)))

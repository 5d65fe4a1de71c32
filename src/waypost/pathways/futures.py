"""Fresh scenarios for a method's own use. They are never those of the test."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from waypost.simulation.method import Task
from waypost.simulation.scenarios import FRESH_NOISE, Scenarios, sample

Ranges = Literal["train", "test"]
Purpose = Literal["tipping", "signposts", "lookahead", "advice"]


def fresh(task: Task, count: int, purpose: Purpose, ranges: Ranges = "train") -> Scenarios:
    """`count` scenarios from the full ranges, or else like the training ones.

    What is fixed in training stays fixed. Training scenarios that the user listed are repeated, with new noise.
    """
    rng = np.random.default_rng([task.seed, FRESH_NOISE, get_args(Purpose).index(purpose)])
    codes, train = sample(task.spec, count, int(rng.integers(1 << 32)), ranges).codes, task.train.codes
    if ranges == "train":
        varies = np.ptp(train, axis=0) > 0
        drawn = sample(task.spec, len(train), task.train.seed, "train").codes
        sampled = np.array_equal(drawn[:, varies], train[:, varies])
        codes = np.where(varies, codes, train[0]) if sampled else train[np.arange(count) % len(train)]
    scenarios = Scenarios.of(task.spec, codes, task.seed)
    return replace(scenarios, noise=rng.integers(FRESH_NOISE, 1 << 32, count))

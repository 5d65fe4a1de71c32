"""The loop that all learners share: rounds of learning, the choice of a checkpoint, and resuming."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from waypost.learn.fitting import Layers
from waypost.learn.lesson import Lesson
from waypost.model.jax import keep_compiled_code
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.policy import Arrays, Policy
from waypost.simulation.rules.explorers import Wandering
from waypost.simulation.rules.network import last_layer

CHECKS = 25
"""How often in a run the agent is validated."""
SLIPS = (0.2, 0.4, 0.6)
"""The shares of random actions under which agents that tie are compared."""


class Learner(ABC):
    """One way to learn. Its state is a pytree of arrays whose structure never changes."""

    lesson: Lesson
    rounds: int

    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def advance(self, state: Any, number: int) -> tuple[Any, int]:
        """The state after the round `number`, from 0, and the simulator steps that it learned from."""

    @abstractmethod
    def layers(self, state: Any) -> Layers:
        """The agent as it stands."""

    def arrays(self, layers: Layers, preferences: Floats) -> Arrays:
        """The layers as those of a `Network` for each of the `preferences` [P, H]."""
        return {name: array[None] for name, array in layers.items()}


class Trained(NamedTuple):
    arrays: Arrays
    curve: list[list[float]]
    """Steps, seconds and validation reward."""


def train(learner: Learner, judge: Callable[[Floats], float], probes: Floats, preferences: Floats) -> Trained:
    """Learn, and return the agent whose validation rewards [P, S] under the `probes` the `judge` liked best."""
    keep_compiled_code()
    lesson, task = learner.lesson, learner.lesson.task
    started = time.perf_counter()

    def rewards(policy: Policy) -> Floats:
        outcomes = task.runner.run(policy, lesson.validation, remember=True).outcomes
        return np.asarray(
            np.einsum("psh,ph->ps", outcomes @ lesson.vectors, np.resize(probes, (len(policy), probes.shape[1])))
        )

    def steadiness(arrays: Arrays) -> float:
        """Many agents may do equally well on the training ranges; the one with most room for error is preferred."""
        slips = {"daring": np.array(SLIPS, np.float32), "salt": np.arange(len(SLIPS), dtype=np.uint32)}
        return float(rewards(lesson.policy({**arrays, **slips}, Wandering)).mean())

    state = learner.start()
    best = jax.device_get(learner.layers(state))
    facts: dict[str, Any] = {"round": 0, "steps": 0, "seconds": 0.0, "score": None, "steadiness": None, "curve": []}
    if stored := task.checkpoint.load():
        facts, leaves = stored[0], [stored[1][str(i)] for i in range(len(stored[1]))]
        state, best = jax.tree.unflatten(jax.tree.structure((state, best)), leaves)
    started -= facts["seconds"]
    checks = np.ceil(np.linspace(0, learner.rounds, CHECKS + 1))
    for number in range(facts["round"], learner.rounds):
        state, steps = learner.advance(state, number)
        facts["round"], facts["steps"] = number + 1, facts["steps"] + steps
        if number + 1 in checks:
            layers = jax.device_get(learner.layers(state))
            arrays = learner.arrays(layers, probes)
            earned = rewards(lesson.policy(arrays))
            score = judge(earned)
            if facts["score"] is None or score > facts["score"]:
                best, facts["score"], facts["steadiness"] = layers, score, None
            elif score == facts["score"] and len(probes) == 1:
                if facts["steadiness"] is None:
                    facts["steadiness"] = steadiness(learner.arrays(best, probes))
                if (steady := steadiness(arrays)) >= facts["steadiness"]:
                    best, facts["steadiness"] = layers, steady
            facts["curve"].append([facts["steps"], time.perf_counter() - started, float(earned.mean())])
        if task.checkpoint.due or number + 1 == learner.rounds:
            facts["seconds"] = time.perf_counter() - started
            task.checkpoint.save(facts, {str(i): leaf for i, leaf in enumerate(jax.tree.leaves((state, best)))})
        task.progress(number + 1, learner.rounds)
    arrays = learner.arrays(best, preferences)
    if lesson.pathway is not None:
        staying = _staying(lesson, arrays, lesson.pathway)
        if not clearly_better(rewards(lesson.policy(arrays)), rewards(lesson.policy(staying)), judge):
            arrays = staying
    return Trained(lesson.policy(arrays).arrays, facts["curve"])


def clearly_better(agent: Floats, pathway: Floats, judge: Callable[[Floats], float]) -> bool:
    """Whether rewards [1, S] lead by a standard error. The best of many checkpoints often leads by less by luck."""
    return bool(judge(agent) - judge(pathway) >= (agent - pathway).std() / np.sqrt(agent.size))


def _staying(lesson: Lesson, arrays: Arrays, pathway: Array) -> Arrays:
    """The same network, made to keep to one pathway whatever it sees."""
    assert lesson.graph
    last = last_layer(arrays)
    silent = {name: np.zeros_like(arrays[name]) for name in (f"w{last}", f"b{last}", "node_out")}
    silent["node_out"][:, lesson.graph.along(pathway[None])[0], pathway] = lesson.scale
    return {**arrays, **silent}

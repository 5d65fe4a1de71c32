"""Working out one piece of advice, and its reason, from what a study stored."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from waypost.errors import InputError, unknown
from waypost.files.spelling import readable
from waypost.model.spaces import Floats
from waypost.pathways.advice import Advice
from waypost.pathways.adviser import FREE, situation_at
from waypost.pathways.effects import Effects, Integers
from waypost.pathways.familiarity import outside_sentence, unfamiliar
from waypost.pathways.replay import replayed
from waypost.simulation.graph import OFF
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import signed
from waypost.simulation.rules.signposts import Signposts
from waypost.study.advice_stage import BASELINES, Stored, adviser_for
from waypost.study.history import History
from waypost.study.results import Results

NEIGHBOURS = 5


class Consultation:
    """One request for advice."""

    def __init__(self, results: Results, stored: Stored, history: History, method: str | None, model: Any) -> None:
        self.results, self.spec, self.stored, self.history, self.model = results, results.spec, stored, history, model
        self.t, self.method, self.named = history.step, method or stored.method, method is not None
        able = [name for name in results.methods if results.study["methods"][name]["use"] not in BASELINES]
        if self.method not in able:
            raise unknown("agent or search", self.method, able)
        self.adviser = adviser = adviser_for(results, self.method, stored.pathway, stored.effects)
        self.agent, self.graph = adviser.agent, adviser.graph
        if self.agent and self.agent.rule.simulates:
            if method and model is None:
                raise InputError(f"{method} simulates as it goes; give its model too, with --model")
            self.agent = None
        self.node, self.left = 0, ""
        for t, action in enumerate(history.actions.tolist()):
            if self.graph and self.node != OFF and (node := int(self.graph.successors[self.node, action])) == OFF:
                self.left = f"{self.spec.actions[action]} at step {t + 1}"
            self.node = node if self.graph else 0
        self.effects: Effects = stored.effects[max(t for t in stored.effects if t <= self.t)]
        self.vector = signed(self.spec, stored.weights)

    @cached_property
    def filled(self) -> Floats:
        """The observations [t + 1, D], with what is not given taken from the cases nearest in what is."""
        cases, observations = self.stored.cases, self.history.observations.copy()
        for t, row in enumerate(observations):
            if (gaps := np.isnan(row)).any():
                others = cases.observations[:, t].astype(float)
                distance = (((others - row) / (others.std(0) + 1e-30))[:, ~gaps] ** 2).sum(1)
                distance += (cases.actions[:, :t] != self.history.actions[:t]).sum(1)
                nearest = distance <= np.sort(distance)[:NEIGHBOURS][-1]
                row[gaps] = np.median(others[nearest][:, gaps], axis=0)
        return observations

    @cached_property
    def situation(self) -> Floats:
        return situation_at(self.spec, self.filled[-1:], self.history.actions[None])[0]  # type: ignore[no-any-return]

    @cached_property
    def open(self) -> Integers:
        """What the model allows now: as the history says, or else as in most like cases."""
        if self.history.allowed is not None:
            return self.history.allowed
        share = self.effects.likeness(self.situation) @ self.effects.open
        return np.asarray(share >= min(0.5, share.max()))

    @cached_property
    def offered(self) -> Integers:
        """What both the map and the model allow; nothing off the map."""
        if self.node == OFF:
            return np.zeros_like(self.open)
        return self.open & (self.graph.successors[self.node] != OFF) if self.graph else self.open

    def _ask(self, policy: Policy) -> int:
        allowed = np.ones((1, self.t + 1, len(self.open)), bool)
        allowed[0, -1] = self.open
        *_, (_, _, action) = replayed(self.spec, policy, self.filled[None], self.history.actions[None], allowed)
        return int(action[0])

    def _junction(self, rules: Policy) -> int:
        return int(rules.arrays["junction"][0, self.node if self.graph else self.t])

    def _needed(self, agent: Policy | None) -> Integers:
        """The observations [t + 1, D] that the decision turns on. What never varies is not among them."""
        needed, count = np.zeros(self.history.observations.shape, bool), len(self.spec.observations)
        if agent and isinstance(agent.rule, Signposts):
            signals, levels = (agent.arrays[name][0, self._junction(agent)] for name in ("signal", "level"))
            needed[-1] = np.isin(range(count), signals[np.isfinite(levels)])
        elif agent:
            needed[-1 - getattr(agent.rule, "memory", 0) :] = True
        if not (agent and self.named):
            needed[-1] |= np.isin(range(count), self.effects.read)
        return np.asarray(needed & (self.stored.high > self.stored.low)[: self.t + 1])

    def _decided(self, agent: Policy | None) -> tuple[int, int]:
        """The action in hand, and the advice. A method that was asked by name is not overruled."""
        self.history.require(self.spec, self._needed(agent), self.method if agent and self.named else "the advice")
        offered = self.offered if self.offered.any() else self.open
        rows = self.situation, np.array(self._ask(agent) if agent else FREE), offered, self.open
        adviser = replace(self.adviser, effects={self.t: self.effects})
        held, action = (int(each[0]) for each in adviser.choose(self.t, *(row[None] for row in rows)))
        return held, held if self.named else action

    def advice(self) -> Advice:
        names, agent = self.spec.actions, self.agent if self.offered.any() else None
        if self.model is None:
            outcomes, weights = self.effects.outcomes.astype(float), self.effects.likeness(self.situation)
        else:
            outcomes, weights = self._simulated(), np.ones(1)
        expected = np.einsum("n,nak->ak", weights, outcomes)
        merit = np.where(self.open, expected @ self.vector, -np.inf)
        held, action = self._decided(agent) if self.model is None else [int(merit.argmax())] * 2
        rivals = self.open & (np.arange(len(names)) != action)
        if self.model is None and (rivals & self.offered).any():
            rivals &= self.offered
        second = held if held != action else int(np.where(rivals, merit, -np.inf).argmax()) if rivals.any() else None
        idle = int(self.spec.default_action[0])
        base = idle if self.open[idle] else action if second is None else second

        outcome, change = list(self.spec.outcomes.values()), expected - expected[base]
        change[np.abs(change) < 1e-9 * np.abs(expected)] = 0
        columns: dict[str, Any] = {
            "action": change[action],
            "runner_up": np.nan if second is None else change[second],
            "unit": [each.unit for each in outcome],
            "better": [("", "higher", "lower")[each.sign] for each in outcome],
        }
        sentences = [self._source(agent, held)]
        if held != action:
            leaving = ", though it leaves the map" * bool(self.graph and not self.offered[action])
            sentences.append(f"But {names[action]} does clearly better in cases like this{leaving}.")
        if second is not None:
            sentences += self._comparison(outcomes[:, action] - outcomes[:, second], weights, action, second)
        outside = unfamiliar(self.spec, self.history.observations, self.stored.low, self.stored.high)
        return Advice(
            action=names[action],
            runner_up=None if second is None else names[second],
            step=self.t + 1,
            date=self.spec.dates[self.t],
            method=self.method if self.model is None else "lookahead",
            on_map=self.node != OFF if self.graph else None,
            reason=" ".join(sentences),
            compared_with=names[base],
            effects=pd.DataFrame(columns, pd.Index(list(self.spec.outcomes), name="outcome")),
            outside=outside,
            warnings=list(self._warnings(outside)),
        )

    def _simulated(self) -> Floats:
        """The outcomes [1, A, K] that looking ahead from this history expects."""
        from waypost.study.advice_model import foreseen

        return foreseen(self.results, self.model, self.history, self.vector)[None]

    def _source(self, agent: Policy | None, action: int) -> str:
        name = self.spec.actions[action]
        if self.model is not None:
            return f"Simulated in the scenarios that best explain this history, {name} earns the most reward."
        if not self.offered.any():
            place = f"The history left the map with {self.left}" if self.left else "No line of the map is open"
            return f"{place}, so every action was weighed, and none does clearly better than {name} in cases like this."
        if self.offered.sum() == 1:
            return f"{name} is the only {'line of the map' if self.graph else 'action open'} from here."
        if agent and isinstance(agent.rule, Signposts):
            rules = self.results.solution(self.method).tables["junctions"]
            for text in rules["text"][
                (rules["policy"] == agent.names[0]) & (rules["junction"] == self._junction(agent))
            ]:
                return f"The signpost here reads: {text}"
        among = f"of the {self.offered.sum()} {'lines that the map offers' if self.graph else 'open actions'} here"
        if agent:
            return f"The policy of {self.method} chooses {name} out {among}."
        return f"None {among} does clearly better than {name} in cases like this."

    def _comparison(self, differences: Floats, weights: Floats, action: int, second: int) -> Iterator[str]:
        """`differences` [N, K] are those between the action and the runner-up in cases with these `weights`."""
        names, mean = list(self.spec.outcomes), weights @ differences
        rival = self.spec.actions[second] + (
            ", which leaves the map" * bool(self.graph and self.offered.any() and not self.offered[second])
        )
        parts = mean * self.vector
        if not parts.any():
            yield f"It is expected to earn the same reward as {rival}."
            return

        def amounts(sign: int) -> str:
            order = [k for k in np.argsort(-sign * parts)[:2] if sign * parts[k] > 0.02 * np.abs(parts).max()]
            units = [f" {unit}" if (unit := self.spec.outcomes[names[k]].unit) else "" for k in order]
            return " and ".join(
                f"{names[k]} (by {readable(abs(mean[k]))}{unit})" for k, unit in zip(order, units, strict=True)
            )

        sides = [f"{word} on {text}" for word, sign in (("better", 1), ("worse", -1)) if (text := amounts(sign))]
        yield f"Against {rival}, it should do {', and '.join(sides)}."
        if self.model is not None:
            return
        share = weights @ (differences @ self.vector >= 0)
        yield f"It earns at least as much reward in {share:.0%} of like cases" + (
            "." if parts.sum() >= 0 else ", and less on average, so the choice is open."
        )
        yield from self._signal(action, second)

    def _signal(self, action: int, second: int) -> Iterator[str]:
        """The given observation whose being typical would most narrow the action's lead."""
        cases, count = self.stored.cases, len(self.spec.observations)
        if not count or not (live := cases.steps > self.t).any():
            return
        typical = np.median(cases.observations[live, self.t], axis=0)
        rows = np.tile(self.situation, (count + 1, 1))
        rows[np.arange(count), np.arange(count)] = typical
        scores = self.effects.scores(rows)
        lead = scores[:, action] - scores[:, second]
        owed = np.where(np.isnan(self.history.observations[-1]), 0, lead[-1] - lead[:-1])
        if owed[d := int(owed.argmax())] > 0.1 * abs(lead[-1]):
            value = self.situation[d]
            side = "above" if value > typical[d] else "below"
            name, usual = self.spec.observations[d], readable(typical[d])
            yield f"The clearest sign is {name}: {readable(value)} is {side} the usual {usual}."

    def _warnings(self, outside: list[dict[str, Any]]) -> Iterator[str]:
        if outside:
            yield outside_sentence(outside)
        if not (self.stored.cases.steps > self.t).any():
            yield f"No run in training lasted until step {self.t + 1}, so this lies outside everything seen there."
        if self.history.table is None and (self.stored.high[0] > self.stored.low[0]).any():
            yield "No history was given, so typical observations stand in for the real ones."
        if self.history.allowed is None and not self.effects.open.all():
            closed = ", ".join(np.array(self.spec.actions)[~self.open])
            state = f"the model rules out {closed}" if closed else "every action is open"
            yield f"To judge by like cases, {state} now. An `allowed` column can say otherwise."

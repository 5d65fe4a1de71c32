"""The batched simulator, which hands grids of runs to the compiled engine."""

import threading
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from waypost.cases.market import records as r
from waypost.cases.market.calendar import aligned
from waypost.cases.market.inputs import build_inputs
from waypost.cases.market.kernel.run import advance
from waypost.cases.market.model import NO_ACTION, Market
from waypost.cases.market.uncertainties import multiplier_names
from waypost.model.simulator import Array, Leaves, Simulator, World
from waypost.model.spaces import Choice, Floats, Space

OBSERVED_YEARS = 4
MARASCO_SEES, PEI_SEES = r.fields(r.MEMORY)[:20], r.fields(r.MEMORY)[1:22]
ENGINE_OPTIONS = {"rooftop_pv": r.SECTORS, "semi_scheduled_market": r.MARKETS, "non_scheduled_market": r.MARKETS}


class MarketSimulator(Simulator):
    """The years before the scenarios start are the same in all of them, and are simulated once."""

    block = 128

    def __init__(self, market: Market) -> None:
        case, options = market.case, market.options
        self._mean = market.problem.observation == "mean"
        columns = list(dict.fromkeys(market.problem.observed or (PEI_SEES if self._mean else MARASCO_SEES)))
        self._observed = [r.fields(r.MEMORY).index(name) for name in columns]
        by_year = [f"{name}[{age}]" for age in range(OBSERVED_YEARS) for name in columns]
        self.spec = market.declared(columns if self._mean else by_year)
        self._reported = [r.fields(r.INDICATORS).index(name) for name in self.spec.outcomes]

        rollout = int(market.spaces["rollout_period"].bounds()[1])
        compressed = options.calendar == "compressed"
        self.inputs, self._bidders = build_inputs(
            case, options.window, compressed, market.investment, options.monthly, rollout
        )
        self._local = threading.local()
        settings = [levers.codes(market.problem.lasting) for levers in market.menu.values()]
        self._menu = np.array([[codes[name] for name in r.fields(r.LEVERS)] for codes in settings])
        self._idle = list(market.menu).index(NO_ACTION)
        self._per_year = 12 if options.monthly else 1
        self._start = case.settings.scenario_start - case.first_year
        self._years = [year - case.first_year for year in market.years]
        self._learn_codes(market)

        self._learning_rate = market.spaces["learning_curve"].nominal / 100
        self._reference = np.zeros((self._years[-1] * self._per_year, r.INDICATORS_COUNT))
        self._history, self._reference = self._run_nominal()

    def nominal_run(self) -> dict[str, Floats]:
        """The indicators [year, period] from the case's first year, in the nominal scenario with no action."""
        indicators = self._run_nominal()[1].T.reshape(r.INDICATORS_COUNT, -1, self._per_year)
        return dict(zip(r.fields(r.INDICATORS)[: -r.COMPARED], indicators, strict=False))

    def _run_nominal(self) -> tuple[r.Table, Floats]:
        """The state when the scenarios start, and the indicators [period, indicator] of the whole nominal run."""
        nominal, idle = self.prepare(self._nominal[None, self._varied]), np.full((1, 1), self._idle)
        history = self._first_state()
        parts = [self._advance(nominal, history, idle, 0, self._start)]
        state = history.copy()
        parts += [self._advance(nominal, state, idle, *years) for years in pairwise([self._start, *self._years])]
        return history, np.concatenate(parts, axis=2)[0, 0]

    def _learn_codes(self, market: Market) -> None:
        """Work out where `prepare` finds each of the engine's numbers, in a row of all uncertainties and a last 0."""
        names = list(market.spaces)
        self._nominal = np.array([*(space.encode(space.nominal) for space in market.spaces.values()), 0.0])
        self._varied = [names.index(name) for name in market.uncertainties]
        self._scalars = [names.index(name) for name in r.fields(r.SCENARIO)]
        rows = [
            [names.index(name) if name in names else -1 for name in [*row, ""]] for row in multiplier_names(market.case)
        ]
        self._changes = np.array(rows)

        def positions(name: str, space: Choice) -> Floats:
            known: Sequence[object] = ENGINE_OPTIONS.get(
                name, (False, True) if name == "include_announced" else market.case.outlooks
            )
            return np.array([known.index(option) for option in space.options], float)

        spaces: dict[str, Space] = market.spaces
        self._choices = {names.index(n): positions(n, s) for n, s in spaces.items() if isinstance(s, Choice)}

    def _first_state(self) -> r.Table:
        layout = self.inputs.layout
        state = np.zeros((1, 1, layout.size), np.float32)
        vintages = np.arange(layout.gain - layout.learning) - self.inputs.settings["base_year"]
        state[..., layout.learning : layout.gain] = (1 - self._learning_rate) ** np.minimum(vintages, 0)
        return state

    def _scratch(self) -> r.Scratch:
        if not hasattr(self._local, "scratch"):
            keys, work = np.zeros(len(self._bidders), np.int64), aligned((r.WORK_ROWS, *self.inputs.calendar.shape[2:]))
            sums = np.zeros((3, max(r.TOTALS_COUNT, r.INDICATORS_COUNT)))
            self._local.scratch = r.Scratch(self._bidders.copy(), keys, np.zeros(1, r.FLEET), work, sums)
        return self._local.scratch  # type: ignore[no-any-return]

    def _advance(self, constants: Leaves, states: r.Table, actions: Array, first: int, last: int) -> Floats:
        """Move `states` on in place through these years, and return the indicators [P, S, period, indicator]."""
        reference = self._reference[first * self._per_year : last * self._per_year]
        out = np.zeros((*actions.shape, *reference.shape))
        if last > first:
            scenarios, changes = (np.require(leaf, np.float64, ["C", "W"]) for leaf in constants)
            advance(
                self.inputs, self._scratch(), scenarios, changes, states, self._menu, actions, first, reference, out
            )
        return out

    def prepare(self, codes: Array) -> Leaves:
        values = np.tile(self._nominal, (len(codes), 1))
        values[:, self._varied] = codes
        for column, positions in self._choices.items():
            values[:, column] = positions[values[:, column].astype(int)]
        return values.take(self._scalars, axis=1), values.take(self._changes, axis=1)

    def reset(self, world: World) -> Leaves:
        states = np.repeat(self._history, len(world.keys), axis=1)
        self._advance(world.constants, states, np.full(states.shape[:2], self._idle), self._start, self._years[0])
        # RF2 compares the first step with the years just before it.
        layout, known = self.inputs.layout, min(OBSERVED_YEARS, self._years[0])
        states[..., layout.rewarded : layout.learning] = self._memory(states)[:, :, :known, 1 : 1 + r.REWARDED].mean(2)
        return (states[0],)

    def step(self, world: World, state: Leaves, action: Array, t: Array, live: Array) -> tuple[Leaves, Sequence[Array]]:
        states = np.array(state[0], np.float32, order="C")
        actions = np.ascontiguousarray(np.where(live, action[..., 0], -1), np.int64)
        out = self._advance(world.constants, states, actions, self._years[t], self._years[t + 1])
        return (states,), [out[..., column] for column in self._reported]

    def _memory(self, states: r.Table) -> r.Table:
        layout = self.inputs.layout
        return states[..., layout.memory : layout.rewarded].reshape(*states.shape[:-1], r.MEMORY_YEARS, -1)

    def observe(self, state: Leaves) -> Array:
        memory = self._memory(state[0])
        if self._mean:
            return memory[..., self._observed].sum(axis=-2, dtype=float) / (memory[..., :1] > 0).sum(axis=-2)
        return memory[..., :OBSERVED_YEARS, self._observed].reshape(*memory.shape[:-2], -1).astype(float)

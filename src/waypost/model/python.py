"""The batched simulator of a plain-Python model: a loop over the grid."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from types import MappingProxyType
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from waypost.errors import ModelError
from waypost.model.base import Model, observation_names, outcome_mismatch
from waypost.model.isolation import Noise, copied, with_patience
from waypost.model.loading import describe_error
from waypost.model.simulator import Array, Leaves, RunError, Simulator, World
from waypost.model.spaces import Floats, Space
from waypost.model.spec import ACTION

# The global generators and the model object are shared by all the threads of a process.
_ONE_AT_A_TIME = threading.RLock()
Each = Callable[[Callable[..., Any], Sequence[Any]], list[Any]]


class Unusable(Exception):
    """The model returned something that cannot be used."""


def _objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))


def by_name(spaces: Mapping[str, Space], codes: Floats) -> list[dict[str, Any]]:
    columns = [space.values(column) for space, column in zip(spaces.values(), codes.T, strict=True)]
    rows: list[dict[str, Any]] = [{} for _ in range(len(codes))]
    for name, column in zip(spaces, columns, strict=True):  # twice as quick as making each row from its own pairs
        for row, value in zip(rows, column, strict=True):
            row[name] = value
    return rows


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, Unusable) else f"raised {describe_error(error)}"


class PythonSimulator(Simulator):
    compiled = False
    block = 1024

    def __init__(self, model: Model) -> None:
        self.model = model
        self.spec = model.declared()
        self._noise = Noise(model)
        if model.defines("observe"):
            nominal = [[space.encode(space.nominal) for space in self.spec.uncertainties.values()]]
            try:
                (first,) = self.reset(World(self.prepare(np.array(nominal)), np.zeros((1, 2), np.uint32)))
                (shapes,) = self._each(self._shapes, [first], 1)
            except RunError as error:
                raise ModelError(f"{model.name} {error.cause} at the start of the nominal scenario") from error
            self.spec = replace(self.spec, observations=observation_names(shapes))

    def _each(
        self,
        call: Callable[..., Any],
        columns: Sequence[Any],
        width: int,
        lanes: Array | None = None,
        t: int | None = None,
    ) -> list[Any]:
        """Call the model once for each of the `lanes` of a flattened grid that is `width` scenarios wide.

        `columns` hold the arguments.
        """
        results: list[Any] = []

        def work() -> None:
            results.extend(map(call, *columns))  # which keeps the results before an error
            if len(results) < len(columns[0]):
                raise StopIteration  # the model did, and `map` took it for the end

        with _ONE_AT_A_TIME, self._noise.watching() as used:
            try:
                with_patience(work, results.__len__, self.model.timeout)
            except (Exception, SystemExit) as error:
                lane = len(results) if lanes is None else int(lanes[len(results)])
                raise RunError(_cause(error), *divmod(lane, width), t) from error
        if not used:
            return results
        if t is None:
            # Another thread may have been the one to draw, as a Dask worker's do. Only the results can tell.
            with _ONE_AT_A_TIME, self._noise.watching():
                first, second = (cloudpickle.dumps(list(map(call, *columns))) for _ in range(2))
            if first == second:
                return results
            cause = "drew random numbers outside reset and step; draw them there, and keep them in the state"
            raise RunError(cause, 0, 0, t)
        if not (unseeded := [source for source in used if source not in self._noise.seeded]):
            return results
        self._noise.seeded += unseeded
        return self._each(call, columns, width, lanes, t)

    def prepare(self, codes: Array) -> Leaves:
        scenarios: list[Any] = by_name(self.spec.uncertainties, codes)
        if self.model.defines("prepare"):
            scenarios = self._each(self.model.prepare, [scenarios], len(codes))
        # Every policy shares a scenario, so none may write to it.
        return (_objects([MappingProxyType(each) if type(each) is dict else each for each in scenarios]),)

    def reset(self, world: World) -> Leaves:
        def one(scenario: Any, key: list[int]) -> Any:
            self._noise.seek(key, 0)
            return copied(self.model.reset(scenario, self._noise.rng))

        if not self.model.defines("reset"):
            return (np.full(len(world.keys), None),)
        return (_objects(self._each(one, [world.constants[0], world.keys.tolist()], len(world.keys), t=0)),)

    def step(self, world: World, state: Leaves, action: Array, t: Array, live: Array) -> tuple[Leaves, Sequence[Array]]:
        t, width, lanes = int(t), live.shape[1], np.flatnonzero(live)
        shape, states = (len(self.spec.periods[t]), len(self.spec.outcomes)), state[0].flatten()
        codes, places = action.reshape(live.size, len(self.spec.levers))[lanes], lanes % width
        each = partial(self._each, width=width, lanes=lanes, t=t)
        states[lanes], rows = self._stepped(
            each, states[lanes], codes, World((world.constants[0][places],), world.keys[places]), t
        )
        values = np.zeros((live.size, *shape))
        values[lanes] = self._numbers(rows, shape, lanes, width, t)
        return (states.reshape(live.shape),), list(values.reshape(*live.shape, *shape).transpose(3, 0, 1, 2))

    def _stepped(self, each: Each, states: Array, codes: Floats, world: World, t: int) -> tuple[Array, list[Any]]:
        """The next states of n runs, and their outcomes in the declared order."""
        seek, rng, step, pick = self._noise.seek, self._noise.rng, self.model.step, itemgetter(*self.spec.outcomes)
        finer = self.model.periods is not None

        def one(state: Any, action: Any, scenario: Any, key: list[int]) -> tuple[Any, Any]:
            seek(key, t + 1)
            returned = step(copied(state), action, scenario, rng)
            try:
                after, outcomes = returned
                return after, [pick(period) for period in outcomes] if finer else pick(outcomes)
            except (KeyError, TypeError, ValueError, IndexError):
                raise Unusable(self._mismatch(returned)) from None

        levers = self.spec.levers
        actions = levers[ACTION].values(codes[:, 0]) if list(levers) == [ACTION] else by_name(levers, codes)
        results = each(one, [states.tolist(), actions, world.constants[0].tolist(), world.keys.tolist()])
        return _objects([after for after, _ in results]), [row for _, row in results]

    def _mismatch(self, returned: Any) -> str:
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            return f"returned a {type(returned).__name__} from step; return the state and a dict of outcomes"
        rows = returned[1] if self.model.periods is not None and isinstance(returned[1], list) else [returned[1]]
        causes = filter(None, (outcome_mismatch(self.spec.outcomes, row) for row in rows))
        return next(causes, "declares periods, so step must return a list with a dict of outcomes for each")

    def _numbers(self, rows: list[Any], shape: tuple[int, int], lanes: Array, width: int, t: int) -> Floats:
        """The outcomes as an array, or the error that names the first run to return anything but finite numbers."""
        try:
            values = np.array(rows, dtype=float).reshape(len(rows), *shape)
            if np.isfinite(values).all():
                return values
        except (TypeError, ValueError):
            pass
        values = np.empty((len(rows), *shape))
        for i, row in enumerate(rows):
            where = *divmod(int(lanes[i]), width), t
            periods = row if self.model.periods is not None else [row]
            if len(periods) != shape[0]:
                raise RunError(f"returned {len(periods)} periods, not the declared {shape[0]}", *where)
            for m, period in enumerate(periods):
                for k, (name, value) in enumerate(
                    zip(self.spec.outcomes, period if shape[1] > 1 else [period], strict=True)
                ):
                    try:
                        values[i, m, k] = np.asarray(value, dtype=float).item()
                    except (TypeError, ValueError):
                        values[i, m, k] = np.nan
                    if not np.isfinite(values[i, m, k]):
                        raise RunError(f"returned {value!r:.40} for {name!r}, which must be one finite number", *where)
        return values

    def _shapes(self, state: Any) -> dict[str, tuple[int, ...]]:
        seen = self.model.observe(state)
        if not isinstance(seen, Mapping):
            raise Unusable(f"returned a {type(seen).__name__} from observe; return a dict of numbers")
        self._observed = list(seen)
        return {name: np.shape(value) for name, value in seen.items()}

    def _of_states(self, call: Callable[[Any], Any], state: Leaves, kind: type) -> Array:
        grid = state[0].shape
        return np.array(self._each(call, [state[0].ravel()], grid[1]), dtype=kind).reshape(*grid, -1)

    def observe(self, state: Leaves) -> Array:
        def one(state: Any) -> list[float]:
            seen = self.model.observe(state)
            parts = [seen[name] for name in self._observed]
            try:
                numbers = [float(part) for part in parts]
            except (TypeError, ValueError):
                flat = np.concatenate([np.ravel(part) for part in parts])
                numbers = flat.astype(float).tolist() if flat.dtype.kind in "biuf" else []
            if len(numbers) != len(self.spec.observations) or sum(numbers) * 0 != 0:
                raise Unusable(f"observed {seen!r:.80}, which must be {len(self.spec.observations)} finite numbers")
            return numbers

        return self._of_states(one, state, float) if self.spec.observations else np.zeros((*state[0].shape, 0))

    def allowed(self, state: Leaves) -> Array | None:
        def one(state: Any) -> list[bool]:
            codes = {self.spec.levers[ACTION].encode(action) for action in self.model.allowed(state)}
            if not codes and not self.model.done(state):
                raise Unusable("allowed no action; allow at least one, or end the run with done()")
            return [code in codes for code in range(len(self.spec.actions))]

        return self._of_states(one, state, bool) if self.model.defines("allowed") else None

    def done(self, state: Leaves) -> Array | None:
        return self._of_states(self.model.done, state, bool)[..., 0] if self.model.defines("done") else None

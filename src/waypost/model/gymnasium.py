"""A Gymnasium environment as a model whose attributes are uncertain."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from waypost.errors import InputError, WaypostError, unknown
from waypost.model.base import Model
from waypost.model.outcomes import Maximize, Outcome
from waypost.model.python import Unusable
from waypost.model.spaces import Choice, Floats, Integer, Real, Space


@dataclass(frozen=True)
class Episode:
    """A state as the way to reach it, because environments cannot be trusted to copy: MuJoCo's and Box2D's start anew.

    The environment itself goes along with the first step from a state. Any other step from it replays the episode.
    """

    seed: int
    moves: tuple[tuple[Any, int], ...]
    """Each step's action and seed."""
    observation: tuple[float, ...]
    ended: bool = False
    spare: list[Any] = field(default_factory=list, compare=False, repr=False)

    def __deepcopy__(self, memo: Any) -> "Episode":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"spare": []}


class GymnasiumModel(Model):
    transferable = False

    def __init__(
        self,
        make: Callable[..., Any],
        uncertainties: Mapping[str, Space],
        arguments: Collection[str],
        derive: Callable[[Any], None] | None,
        outcomes: Mapping[str, Outcome] | None,
        horizon: int | None,
    ) -> None:
        self._make, self.uncertainties, self._arguments, self._derive = make, uncertainties, [*arguments], derive
        self.function = derive or make  # the user's own code, whose neighbours must reach the workers
        for name in set(arguments) - uncertainties.keys():
            raise unknown("uncertainty", name, uncertainties)
        self._attributes = [name for name in uncertainties if name not in arguments]
        env = make(**{name: uncertainties[name].nominal for name in arguments})
        for name in self._attributes:
            if not env.has_wrapper_attr(name):
                known = [each for each in vars(env.unwrapped) if not each.startswith("_")]
                raise InputError(f"{unknown('attribute', name, known)} (list a constructor's keyword in `arguments`)")
        self._name = env.spec.id if env.spec else type(env.unwrapped).__name__
        if not (horizon := horizon or (env.spec and env.spec.max_episode_steps)):
            raise InputError(f"{self._name} has no limit on its steps; give horizon=")
        self.horizon, self.actions = horizon, _actions(env.action_space)
        count = env.get_wrapper_attr("reward_space").shape[0] if env.has_wrapper_attr("reward_space") else 1
        rewards = ["reward"] if count == 1 else [f"reward_{i}" for i in range(count)]
        self.outcomes = outcomes or dict.fromkeys(rewards, Maximize())
        env.close()

    @property
    def name(self) -> str:
        return str(self._name)

    def _start(self, scenario: Mapping[str, Any], seed: int) -> tuple[Any, Any]:
        env = self._make(**{name: scenario[name] for name in self._arguments})
        for name in self._attributes:
            env.set_wrapper_attr(name, scenario[name])
        if self._derive:
            self._derive(env.unwrapped)
        observation, _ = env.reset(seed=seed)
        for name in self._attributes:
            if not np.array_equal(env.get_wrapper_attr(name), scenario[name]):
                raise Unusable(f"overwrites {name!r} in reset(); make uncertain what it is set from")
        return env, observation

    def reset(self, scenario: Any, rng: Any) -> Episode:
        seed = int(rng.integers(1 << 31))
        env, observation = self._start(scenario, seed)
        return Episode(seed, (), _flat(env, observation), spare=[env])

    def _replayed(self, state: Episode, scenario: Mapping[str, Any]) -> Any:
        env, observation = self._start(scenario, state.seed)
        for move in state.moves:
            observation = _move(env, *move)[0]
        if _flat(env, observation) != state.observation:
            raise Unusable("did not repeat an episode from its seed; draw all its random numbers from self.np_random")
        return env

    def step(self, state: Episode, action: Any, scenario: Any, rng: Any) -> tuple[Episode, dict[str, Any]]:
        env = state.spare.pop() if state.spare else self._replayed(state, scenario)
        move = action, int(rng.integers(1 << 31))
        observation, reward, terminated, truncated, info = _move(env, *move)
        rewards, ended = np.ravel(reward).tolist(), bool(terminated or truncated)
        after = replace(state, moves=(*state.moves, move), observation=_flat(env, observation), ended=ended, spare=[])
        if ended or len(after.moves) == self.horizon:
            env.close()
        else:
            after.spare.append(env)
        return after, info | dict(zip(self.outcomes, rewards, strict=False))

    def observe(self, state: Episode) -> dict[str, Floats]:
        return {"observation": np.array(state.observation)}

    def done(self, state: Episode) -> bool:
        return state.ended


def _flat(env: Any, observation: Any) -> tuple[float, ...]:
    from gymnasium.spaces import flatten

    return tuple(np.asarray(flatten(env.observation_space, observation), float).tolist())


def _move(env: Any, action: Any, seed: int) -> Any:
    """Step with a generator of the step's own, so that policies meet the same noise whatever they drew before."""
    space = env.action_space
    if space.shape:
        action = np.array(list(action.values()) if type(action) is dict else action, space.dtype).reshape(space.shape)
    env.unwrapped.np_random = np.random.default_rng(seed)
    return env.step(action)


def _actions(space: Any) -> Space | dict[str, Space]:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return Choice(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.Box) and space.is_bounded():
        low, high = space.low, space.high
    else:
        raise InputError(f"the actions are {space}; wrap them as a Discrete, a MultiDiscrete or a bounded Box")
    kind = Real if low.dtype.kind == "f" else Integer
    levers = [kind(*ends) for ends in zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)]
    return levers[0] if len(levers) == 1 else {f"action_{i}": lever for i, lever in enumerate(levers)}


def from_gymnasium(
    env: str | Callable[..., Any],
    *,
    uncertainties: Mapping[str, Space] | None = None,
    arguments: Collection[str] = (),
    derive: Callable[[Any], None] | None = None,
    outcomes: Mapping[str, Outcome] | None = None,
    horizon: int | None = None,
) -> Model:
    """Wrap a Gymnasium environment, given by its id, its class or a function that makes it.

    Each uncertainty sets the attribute of its name, or is passed to the constructor if it is among the `arguments`.
    `derive(env)` then updates attributes that depend on those. The first `outcomes` name the reward, or its parts if it
    is a vector, and any others are read from `info`. `horizon` defaults to the environment's own limit.
    """
    try:
        import gymnasium
    except ImportError:
        raise WaypostError('this needs Gymnasium; install Waypost with its "gymnasium" extra') from None
    if isinstance(env, str):
        try:
            # The spec travels to workers, where the id may not be registered.
            env = partial(gymnasium.make, gymnasium.spec(env), max_episode_steps=horizon, disable_env_checker=True)
        except gymnasium.error.Error as error:
            raise InputError(str(error)) from None
    if not callable(env):
        raise InputError("each run needs an environment of its own; give its id, or a function that makes one")
    return GymnasiumModel(env, uncertainties or {}, arguments, derive, outcomes, horizon)

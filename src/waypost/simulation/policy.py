"""Everything that decides is a policy: a rule, with arrays that hold its numbers."""

import json
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.errors import unknown
from waypost.files.write import read_arrays, write_arrays, write_json
from waypost.model.base import Model
from waypost.model.simulator import Array, Leaves, Simulator
from waypost.model.spec import Spec
from waypost.simulation.graph import Graph

Arrays = Mapping[str, Array]
"""The numbers of P policies, each array with P first."""


class View(NamedTuple):
    """What P policies know at step `t` of S runs each."""

    xp: ModuleType
    """`numpy` or `jax.numpy`."""
    spec: Spec
    t: Array
    observation: Array
    """[P, S, D]; None for a rule that does not observe."""
    allowed: Array
    """bool [P, S, A]: the named actions open in both the model and the graph; None if neither limits them."""
    node: Array
    """[P, S]: the place in the graph."""
    previous: Array
    """[P, S, L]: the action last taken; at first the idle or else the nominal one."""
    keys: Array

    def uniform(self, salt: Array, count: int = 1) -> Array:
        """[P, S, count] numbers in (0, 1) that depend on the scenario's noise, the step and the `salt` [P] alone."""
        xp = self.xp

        def mix(word: Array, more: Array) -> Array:
            """Stir with the finaliser of MurmurHash3."""
            word = (word ^ xp.asarray(more).astype(xp.uint32)) + xp.uint32(0x9E3779B9)
            word = (word ^ (word >> 16)) * xp.uint32(0x85EBCA6B)
            word = (word ^ (word >> 13)) * xp.uint32(0xC2B2AE35)
            return word ^ (word >> 16)

        word = mix(mix(mix(self.keys[:, 0], 0), self.keys[:, 1]), self.t)
        word = mix(mix(word[None, :, None], salt[:, None, None]), xp.arange(count))
        return ((word >> 9).astype(xp.float32) + 0.5) / (1 << 23)


@dataclass(frozen=True)
class Rule(ABC):
    """A way to decide. Its fields are hashable settings that JSON can hold, and they fix what is compiled.

    A rule computes with `view.xp`. A run's action must not depend on the rest of its grid, so on NumPy a rule
    multiplies matrices with `einsum`: `@` rounds differently for different shapes.
    """

    observes: ClassVar[bool] = True
    traceable: ClassVar[bool] = True
    simulates: ClassVar[bool] = False
    """Whether it needs a model of its own to decide; see `Policy.planning_with`."""

    def planning_with(self, model: Model, simulator: Simulator) -> "Rule":
        return self

    def start(self, arrays: Arrays, view: View) -> Leaves:
        """The first memory, [P, S, ...]."""
        return ()

    @abstractmethod
    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        """The action codes, which broadcast to [P, S, L], and the next memory."""


@dataclass(frozen=True)
class Policy:
    """P policies that share a rule, and maybe a graph that they must follow."""

    rule: Rule
    arrays: Arrays
    names: Sequence[str]
    graph: Graph | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int | str | slice | Sequence[int] | NDArray[Any]) -> "Policy":
        """Some of the policies, by position or name."""
        if isinstance(index, str):
            if index not in self.names:
                raise unknown("policy", index, self.names)
            index = list(self.names).index(index)
        rows = np.atleast_1d(np.arange(len(self))[index])
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return replace(self, arrays=arrays, names=[self.names[row] for row in rows.tolist()])

    def planning_with(self, model: Model, simulator: Simulator) -> "Policy":
        """With this model to plan with, if the rule simulates and has none yet. A runner gives it its own."""
        return replace(self, rule=self.rule.planning_with(model, simulator)) if self.rule.simulates else self

    def __repr__(self) -> str:
        return f"Policy({type(self.rule).__name__}: {', '.join(self.names[:5])}{', ...' * (len(self) > 5)})"

    def save(self, folder: Path) -> None:
        """Store as JSON and plain arrays."""
        write_arrays(folder / "policy.npz", self.arrays)
        graph = self.graph and self.graph.successors
        settings = {"rule": type(self.rule).__name__, "settings": asdict(self.rule)}
        write_json(folder / "policy.json", settings | {"names": list(self.names), "graph": graph})

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        stored = json.loads((folder / "policy.json").read_text("utf-8"))
        rules = _rules()
        if stored["rule"] not in rules:
            raise unknown("kind of policy", stored["rule"], rules)
        rule = rules[stored["rule"]](**{name: _hashable(value) for name, value in stored["settings"].items()})
        graph = stored["graph"] and Graph(np.array(stored["graph"], np.int32))
        return cls(rule, read_arrays(folder / "policy.npz"), stored["names"], graph)


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _rules() -> dict[str, type[Rule]]:
    """The rules that a stored policy may name: those in `rules`, and any other that is already defined."""
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("rules"))]):
        import_module(f"{__package__}.rules.{module.name}")
    found: list[Any] = [Rule]
    for rule in found:
        found += rule.__subclasses__()
    return {rule.__name__: rule for rule in found[1:]}

"""A digest of all that a model's results depend on: its code, its values and the files that it reads."""

import hashlib
import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

from waypost.errors import InputError
from waypost.model.isolation import Source
from waypost.model.loading import globals_used, is_installed, is_users
from waypost.model.spaces import Choice
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

PROBES = 12
_watchers: list[dict[Path, bool]] = []


class _Hasher(NumpyHasher):  # type: ignore[misc]
    """joblib's stable hash, but the user's functions, classes and modules count by content and not by name."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1")
        self._seen: set[int] = set()

    def memoize(self, obj: Any) -> None:
        if type(obj) is not tuple:  # whether equal tuples are one object is an accident of compilation
            super().memoize(obj)

    def save(self, obj: Any) -> None:
        try:
            super().save(self._content(obj))
        except Exception:  # an open file, a lock or a connection has no content to compare
            super().save(type(obj).__name__)

    def _content(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return obj.co_code, obj.co_consts, obj.co_names
        if isinstance(obj, frozenset | MappingProxyType):
            return set(obj) if isinstance(obj, frozenset) else dict(obj)
        if isinstance(obj, Source):  # the simulator seeds it, so its present state has no effect
            return type(obj).__name__
        if hasattr(type(obj), "ppf"):  # SciPy's distributions carry a random state
            return obj.ppf([0.01, 0.2, 0.5, 0.8, 0.99])
        if isinstance(obj, property | cached_property):
            return obj.fget if isinstance(obj, property) else obj.func
        if not isinstance(obj, FunctionType | type | ModuleType):
            if inspect.ismethod(obj):
                return obj.__func__, obj.__self__
            return self._content(obj.__wrapped__) if callable(obj) and hasattr(obj, "__wrapped__") else obj
        home = obj if isinstance(obj, ModuleType) else sys.modules.get(obj.__module__)
        if id(obj) in self._seen or not (home is None or is_users(home)):
            return getattr(obj, "__qualname__", obj.__name__)
        self._seen.add(id(obj))
        if isinstance(obj, FunctionType):
            cells = [cell.cell_contents for cell in obj.__closure__ or ()]
            return obj.__code__, obj.__defaults__, obj.__kwdefaults__, cells, globals_used(obj)
        members = {
            name: each for name, each in vars(obj).items() if not name.startswith("__") or inspect.isfunction(each)
        }
        return getattr(obj, "__bases__", ()), members


class _ModelHasher(_Hasher):
    """Hashes only the last part of each value that may be a path, and lists those values in `paths`."""

    def __init__(self) -> None:
        super().__init__()
        self.paths: list[str] = []

    def _content(self, obj: Any) -> Any:
        if isinstance(obj, Path) or (type(obj) is str and os.sep in obj):
            self.paths.append(str(obj))
            return Path(obj).name
        return super()._content(obj)


def digest(*values: Any) -> str:
    """A short digest of any values, the same in every process."""
    return str(_Hasher().hash(values)[:16])


def fingerprint(runner: Runner) -> str:
    model, hasher = runner.model, _ModelHasher()
    values = hasher.hash((model, type(model)))
    files = {Path(each).resolve() for each in model.files}
    for missing in (each for each in files if not each.exists()):
        raise InputError(f"{model.name}.files names {missing}, which does not exist")
    for kind in type(model).__mro__[:-1]:
        # An installed model counts by its source, with its neighbours if it has a package to itself.
        if not is_users(home := sys.modules.get(kind.__module__)) and not kind.__module__.startswith("waypost.model"):
            files |= set(Path(file).parent.glob("*.py")) if (file := getattr(home, "__file__", None)) else set()
    if not runner.simulator.compiled:
        files |= _files_read(runner)
    leaves = [leaf for each in files for leaf in ([each] if each.is_file() else each.rglob("*")) if leaf.is_file()]
    # Data counts by its content, so it may move, or be named from another folder, if its name alone says which it is.
    places = {each for leaf in leaves for each in (leaf.resolve(), leaf.resolve().parent)}
    names = Counter(place.name for place in places)
    movable = {str(place) for place in places if names[place.name] == 1}
    others = [path for path in hasher.paths if "\0" in path or os.path.realpath(path) not in movable]
    return digest(values, others, sorted((leaf.name, file_digest(leaf)) for leaf in leaves))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_read(runner: Runner) -> set[Path]:
    """The user's files that the model reads, and does not write, in enough runs to take each of its choices."""
    choices = [len(each.options) for each in runner.spec.uncertainties.values() if isinstance(each, Choice)]
    scenarios = sample(runner.spec, min(max(choices, default=1), PROBES), 0)
    policy = plans(encode_plan(runner.spec)[None], ["that does nothing"])
    with _watching() as opened:
        runner.alone().run(policy, scenarios)
    read = {path for path, written in opened.items() if not written}
    read = {Path(source_from_cache(str(path))) if path.parent.name == "__pycache__" else path for path in read}
    system = Path("/proc"), Path("/sys"), Path("/dev")
    return {
        path for path in read if path.is_file() and not is_installed(path) and not any(map(path.is_relative_to, system))
    }


@contextmanager
def _watching() -> Iterator[dict[Path, bool]]:
    """Yields the files that are opened meanwhile, each with whether it was opened to write."""
    _listen()
    _watchers.append({})
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watchers and not isinstance(arguments[0], int):
            path, written = Path(os.fsdecode(arguments[0])).absolute(), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            _watchers[-1][path] = _watchers[-1].get(path, False) or written

    sys.addaudithook(hook)

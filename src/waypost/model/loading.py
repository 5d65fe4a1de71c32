"""Users' code, named as `file.py:name` or `package.module:name`."""

import hashlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from waypost.errors import InputError, ModelError, WaypostError, at, unknown
from waypost.model.base import Model

_INSTALLED = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])
_neighbours: set[str] = set()


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, Waypost or an installed library, and so is not the user's own."""
    path = path.resolve()
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(map(path.is_relative_to, _INSTALLED))


def is_users(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return not is_installed(Path(file)) if file else getattr(module, "__name__", "") == "__main__"


def globals_used(function: FunctionType) -> dict[str, Any]:
    """The globals that a function's code names."""

    def names(code: CodeType) -> set[str]:
        return set(code.co_names).union(*(names(each) for each in code.co_consts if isinstance(each, CodeType)))

    return {name: function.__globals__[name] for name in sorted(names(function.__code__) & function.__globals__.keys())}


def describe_error(error: BaseException) -> str:
    """An exception in one line, with the innermost place in the user's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        each
        for each in frames
        if not each.filename.startswith(("<frozen", "<string>")) and not is_installed(Path(each.filename))
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


@contextmanager
def _users_code(doing: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(describe_error(error).removeprefix("InputError: ")) from None
    except WaypostError:
        raise
    except Exception as error:
        raise ModelError(f"{doing} raised {describe_error(error)}") from error


def _load_file(path: Path) -> ModuleType:
    """Run a file afresh. It and the modules beside it travel by value, so workers need no copy of them."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    path = path.resolve()
    module = ModuleType(f"{path.stem}_{hashlib.sha256(path.name.encode()).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)
    sys.path[:] = [str(path.parent), *(each for each in sys.path if each != str(path.parent))]
    # What an earlier file imported may have been edited since, or have a namesake beside this one.
    while _neighbours:
        sys.modules.pop(_neighbours.pop(), None)
    invalidate_caches()
    before, cached, sys.dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode, True
    try:
        with _users_code(f"loading {path.name}"):
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.dont_write_bytecode = cached
        _neighbours.update(name for name in sys.modules.keys() - before if _is_in(path.parent, sys.modules[name]))
    return module


def _is_in(folder: Path, module: ModuleType) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and Path(file).is_relative_to(folder) and is_users(module)


def send_own_modules_by_value(model: Model) -> None:
    """Let the user's modules in the model's folder reach workers that cannot import them."""
    home = sys.modules.get(getattr(model, "function", type(model)).__module__)
    if not is_users(home):
        return
    folder = Path(getattr(home, "__file__", None) or "notebook").resolve().parent
    for name, module in list(sys.modules.items()):
        if _is_in(folder, module) and name == module.__name__:
            cloudpickle.register_pickle_by_value(module)


def load_object(reference: str) -> Any:
    """The object that a reference names. A bare `file.py` names the one model in that file."""
    place, _, name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    if not place:
        raise InputError(f"{reference!r} must be written as file.py:name")
    if place.endswith(".py"):
        module = _load_file(Path(place))
    else:
        with _users_code(f"importing {place}"):
            module = import_module(place)
    own = {key: each for key, each in vars(module).items() if not key.startswith("_") and not inspect.ismodule(each)}
    if not name:
        models = [key for key, each in own.items() if isinstance(each, Model)] or [
            key
            for key, each in own.items()
            if inspect.isclass(each) and issubclass(each, Model) and each.__module__ == module.__name__
        ]
        if len(models) != 1:
            raise InputError(f"{place} holds {len(models)} models; name one, as in {place}:{[*models, 'Name'][0]}")
        name = models[0]
    if name not in vars(module):
        raise InputError(f"{place}: {unknown('name', name, own)}")
    return vars(module)[name]


def make_model(maker: Any, options: Mapping[str, Any]) -> Model:
    """A model from itself, its class, or a function that returns it. `options` are keyword arguments."""
    if callable(maker) and not isinstance(maker, Model):
        parameters = inspect.signature(maker).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            for option in options.keys() - parameters.keys():
                raise unknown("option", option, parameters)
        with at("options"), _users_code(f"making {getattr(maker, '__name__', 'the model')}"):
            maker = maker(**options)
    elif options:
        raise InputError("options need a model class or a function that makes the model, not a finished model")
    if not isinstance(maker, Model):
        if hasattr(maker, "run_model"):
            raise InputError("this is an EMA Workbench model; wrap it with wp.from_ema")
        raise InputError(f"a {type(maker).__name__} is not a model; derive from wp.Model, or use wp.from_function")
    return maker

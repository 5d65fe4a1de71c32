"""The study file: reading it, and finding every mistake that can be found before any work."""

import re
import tomllib
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError

from waypost.errors import InputError, at, unknown
from waypost.files import limits
from waypost.model.loading import load_object
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Settings
from waypost.study.bundled import BUNDLED

S = TypeVar("S", bound=BaseModel)
CODE = re.compile(r"\.py(:\w+)?$")
"""The end of a reference to a user's code."""

METHODS = {
    "fixed": "waypost.simulation.baselines:Fixed",
    "random": "waypost.simulation.baselines:Random",
    "best-pathway": "waypost.simulation.baselines:BestPathway",
    "eps-nsga2": "waypost.search.nsga2:EpsNsga2",
    "borg": "waypost.search.borg:Borg",
    "exhaustive": "waypost.search.exhaustive:Exhaustive",
    "robust-dqn": "waypost.learn.methods:RobustDqn",
    "deterministic-dqn": "waypost.learn.methods:DeterministicDqn",
    "dqn-urbe": "waypost.learn.methods:DqnUrbe",
    "epopt": "waypost.learn.methods:Epopt",
    "preference-dqn": "waypost.learn.preference:PreferenceDqn",
    "metro-map": "waypost.pathways.maps:MetroMap",
    "signposts": "waypost.pathways.signposts:Signposts",
    "lookahead": "waypost.pathways.lookahead:Lookahead",
    "tipping-points": "waypost.pathways.tipping:TippingPoints",
}


class ScenarioSettings(Settings):
    train: int | str = 200
    validation: int | str = 200
    test: int | str = 1000
    front: PositiveInt | None = None
    """Methods with many policies are tested on only this many of the test scenarios."""
    vary: list[str] | None = None
    """The uncertainties that are sampled. The rest are nominal."""
    test_all: bool = True
    """Whether validation and the test also vary the uncertainties that screening fixed."""


class Study(Settings):
    model: Any
    title: str = ""
    seed: int = Field(1, ge=0, lt=1 << 32)
    timeout: PositiveFloat | None = None
    options: dict[str, Any] = {}
    training_options: dict[str, Any] = {}
    """Options that differ for all but the test, such as a coarser and faster calendar."""
    scenarios: ScenarioSettings = ScenarioSettings.model_construct()
    screen: dict[str, Any] | None = None
    methods: dict[str, dict[str, Any]] = {}
    discover: dict[str, dict[str, Any]] = {}
    advice: dict[str, Any] = {}


def parse(kind: type[S], values: Mapping[str, Any]) -> S:
    """Validate a table of settings, with the first mistake as one line."""
    try:
        return kind.model_validate(values)
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda each: each["type"] != "extra_forbidden")
    # Pydantic names the branches of a union among the keys.
    keys: list[str] = []
    value: Any = values
    for key in error["loc"]:
        if isinstance(value, Mapping) and key in value:
            keys, value = [*keys, str(key)], value[key]
    if error["type"] == "missing":
        raise InputError(f"{'.'.join([*keys, str(error['loc'][-1])])} is missing; add it")
    if error["type"] == "extra_forbidden":
        owner: Any = kind
        for key in keys[:-1]:
            owner = owner.model_fields[key].annotation
        mistake = unknown("key", keys[-1], getattr(owner, "model_fields", ()))
        raise InputError(": ".join([*keys[:-1], str(mistake)]))
    cause = (
        error["msg"].removeprefix("Value error, ").replace("Input should", "it should").replace("dictionary", "table")
    )
    raise InputError(f"{'.'.join(keys)} is {value!r:.60}, but {cause}" if keys else cause)


def find_study(name: str | Path) -> Path:
    """A study file, or the bundled study of that name."""
    if CODE.search(str(name)):
        raise InputError(f'{name} is a model; name it in a study file, as model = "{name}", and run that')
    if Path(name).is_file():
        return Path(name)
    if str(name) in BUNDLED:
        return BUNDLED[str(name)]
    if Path(name).suffix:
        raise InputError(f"{name}: no such file; check the path")
    raise InputError(f"{unknown('study', str(name), BUNDLED)} (or give a .toml file)")


def read_study(path: Path) -> Study:
    """Read a study file. The files that it names are relative to its folder."""
    with at(path):
        limits.within(path.stat().st_size, limits.STUDY_BYTES, "bytes")
        try:
            values = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeError:
            raise InputError("the text is not UTF-8; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{error}; a study file is TOML, with text in straight quotes") from None
        study = parse(Study, _anchored(values, path.parent))
    sets = {
        name: str(path.parent / source)
        for name, source in study.scenarios
        if isinstance(source, str) and source not in ("auto", "nominal")
    }
    return study.model_copy(update={"scenarios": study.scenarios.model_copy(update=sets)})


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """Make references to code relative to `folder`, and likewise options that spell out a path that is there."""
    if isinstance(value, dict):
        return {name: _anchored(each, folder, name) for name, each in value.items()}
    if isinstance(value, str) and key != "title" and CODE.search(value):
        return str(folder / value)
    if isinstance(value, str) and key not in ("train", "validation", "test") and _is_path(value, key, folder):
        return str(folder / value)
    return value


def _is_path(value: str, key: str, folder: Path) -> bool:
    spelt = key == "case" or bool(re.search(r"/|\.\w+$", value))
    return spelt and key != "title" and len(value) < 200 and "\0" not in value and (folder / value).exists()


def parse_method(values: Mapping[str, Any]) -> Method:
    if "use" not in values:
        raise InputError(f"use is missing; choose from {', '.join(METHODS)}")
    if str(values["use"]) not in METHODS:
        raise unknown("method", values["use"], METHODS)
    method: Method = parse(load_object(METHODS[values["use"]]), values)
    return method


def checked_methods(study: Study, spec: Spec) -> dict[str, Method]:
    """The study's methods, each after those that it needs. Without any: doing nothing, and a search for plans."""
    tables = study.methods or {"nothing": {"use": "fixed"}} | (
        {"plans": {"use": "eps-nsga2"}} if spec.levers and spec.objectives else {}
    )
    methods = {}
    for name, values in tables.items():
        with at(f"[methods.{name}]"):
            methods[name] = parse_method(values)
            for needed in set(methods[name].needs()) - tables.keys():
                raise unknown("method", needed, tables.keys() - {name})
    try:
        TopologicalSorter({name: method.needs() for name, method in methods.items()}).prepare()
    except CycleError as error:
        raise InputError(
            f"the methods {' and '.join(error.args[1][1:])} wait for each other; break the circle"
        ) from None
    ordered: dict[str, Method] = {}
    while waiting := [name for name in methods if name not in ordered]:
        name = next(name for name in waiting if ordered.keys() >= set(methods[name].needs()))
        with at(f"[methods.{name}]"):
            methods[name].check(spec, ordered)
        ordered[name] = methods[name]
    return ordered

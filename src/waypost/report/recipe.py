"""A study as the text of a study file, with every default filled in."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from waypost.study.results import Results

FOLDERS = re.compile(r"^(?:[A-Za-z]:)?[/\\].*[/\\]")
"""A page is passed around, so it names files without their author's folders."""


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)


def value_text(value: Any) -> str:
    """A value as TOML."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_pairs(value)) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    return json.dumps(FOLDERS.sub("", value) if isinstance(value, str) else value, ensure_ascii=False)


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    return (f"{_key(name)} = {value_text(each)}" for name, each in table.items() if each not in (None, {}, []))


def study_file(results: Results) -> str:
    tables = {"": {name: each for name, each in results.study.items() if not isinstance(each, Mapping)}}
    for name, each in results.study.items():
        if name in ("methods", "discover"):
            tables |= {f"[{name}.{_key(key)}]": table for key, table in each.items()}
        elif isinstance(each, Mapping) and (each or name == "screen"):
            tables[f"[{name}]"] = dict(each)
    return "\n\n".join("\n".join([head, *_pairs(table)]) for head, table in tables.items()).strip()

"""A results folder: one writer at a time, stages that appear whole, and earlier results that are never lost."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from waypost.errors import InputError
from waypost.files.write import write_json

FORMAT = 1
MANIFEST, STAGE = "study.json", "stage.json"
STAGE_FOLDERS = ("scenarios", "screen", "stability", "methods", "runs", "discover", "fixing", "advice")
DERIVED = ("summary.csv", "hindsight.csv", "report.html", "maps")
"""What is made again from the stages whenever a study finishes."""


def slug(name: str) -> str:
    """A user's name as a folder's: safe everywhere, and distinct even where letter case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name) and not re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:40]}+{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text("utf-8"))
        version = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} has no {MANIFEST}; give a folder that `waypost run` wrote") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST} is not one that Waypost wrote; choose another folder") from None
    if version > FORMAT:
        raise InputError(f"{folder} has results of format {version}, and this Waypost reads up to {FORMAT}; upgrade it")
    return manifest


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for one writer. The system lets go when the process ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {folder}; wait for it, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()


def _remove(path: Path, bin_: Path) -> None:
    """Delete in one step as others see it, so that half a stage never passes for a whole one."""
    shutil.rmtree(bin_, ignore_errors=True)
    if path.is_dir():
        bin_.parent.mkdir(exist_ok=True)
        shutil.rmtree(path.rename(bin_))
    else:
        path.unlink(missing_ok=True)


class Folder:
    """A stage is a subfolder, named by its path. It is finished once it exists, and its key says what it came from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if (path / MANIFEST).exists():
            read_manifest(path)
        elif taken := [name for name in (*STAGE_FOLDERS, *DERIVED, "checkpoints", "failed") if (path / name).exists()]:
            raise InputError(f"{path} holds {taken[0]}, which is not Waypost's; choose another folder for the results")

    def finished(self) -> dict[str, dict[str, Any]]:
        files = [file for name in STAGE_FOLDERS for file in sorted((self.path / name).rglob(STAGE))]
        return {file.parent.relative_to(self.path).as_posix(): json.loads(file.read_text("utf-8")) for file in files}

    def make_way(self, keys: Mapping[str, str]) -> Path | None:
        """Remove the stages that lack these keys, after copying all results to `earlier/N`, which is returned."""
        stale = [name for name, stage in self.finished().items() if keys.get(name) != stage["key"]]
        if not stale:
            return None
        copy, earlier = self.work("copy"), self.path / "earlier"
        shutil.rmtree(copy)
        own = {MANIFEST, *STAGE_FOLDERS, *DERIVED}
        shutil.copytree(self.path, copy, ignore=lambda at, names: set(names) - own if Path(at) == self.path else ())
        earlier.mkdir(exist_ok=True)
        kept = copy.rename(
            earlier / str(1 + max((int(each.name) for each in earlier.iterdir() if each.name.isdigit()), default=0))
        )
        for name in (*DERIVED, *stale):
            _remove(self.path / name, self.path / "checkpoints" / "bin")
        for emptied in (each for each in self.path.glob("runs/*/") if not any(each.iterdir())):
            emptied.rmdir()
        return kept

    def work(self, key: str) -> Path:
        """Where unfinished work is kept."""
        (path := self.path / "checkpoints" / key).mkdir(parents=True, exist_ok=True)
        return path

    def finish(self, name: str, key: str, facts: Mapping[str, Any]) -> None:
        """Turn the work under `key` into the stage `name`."""
        write_json(self.work(key) / STAGE, {"key": key, **facts})
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        self.work(key).rename(self.path / name)

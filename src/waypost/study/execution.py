"""Running a study's stages into a results folder. Run again, it does only what is missing."""

import json
import platform
import shutil
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from waypost import __version__
from waypost.files.folder import FORMAT, MANIFEST, Folder
from waypost.files.write import write_csv, write_json
from waypost.simulation.failure import RunFailed
from waypost.simulation.method import Checkpoint
from waypost.study.display import Display
from waypost.study.results import Results
from waypost.study.stages import Job, Schedule, Stage

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "jax", "optax")


def execute(schedule: Schedule, folder: Folder, display: Display, command: str) -> Results:
    """Bring the folder, which the caller has locked, up to date with the study."""
    stages = schedule.stages()
    if kept := folder.make_way({stage.name: stage.key for stage in stages}):
        display.say(f"The study or its model has changed. The earlier results are kept in {kept}")
    finished = folder.finished()
    if finished:
        display.say(f"{len(finished)} of {len(stages)} stages are finished already")
    manifest = _manifest(schedule, command)

    def record() -> Results:
        done = {stage.name: finished[stage.name] for stage in stages if stage.name in finished}
        write_json(folder.path / MANIFEST, manifest | {"complete": len(done) == len(stages), "stages": done})
        return Results(folder.path)

    results = record()
    for stage in stages:
        if stage.name not in finished:
            finished[stage.name] = _do(stage, schedule, folder, results, display)
            results = record()
    shutil.rmtree(folder.path / "failed", ignore_errors=True)
    write_csv(folder.path / "summary.csv", results.summary)
    if len(hindsight := results.hindsight()):
        write_csv(folder.path / "hindsight.csv", hindsight)
    return results


def _manifest(schedule: Schedule, command: str) -> dict[str, Any]:
    study = schedule.study.model_dump(exclude={"model"})
    study["model"] = schedule.study.model if isinstance(schedule.study.model, str) else schedule.spec.name
    study["methods"] = {name: method.model_dump() for name, method in schedule.methods.items()}
    versions = {"waypost": __version__, "python": platform.python_version()} | {
        name: version(name) for name in LIBRARIES
    }
    return {
        "format": FORMAT,
        "command": command,
        "study": study,
        "model": schedule.spec.describe(),
        "versions": versions,
    }


def _do(stage: Stage, schedule: Schedule, folder: Folder, results: Results, display: Display) -> dict[str, Any]:
    kept = folder.work(stage.resume_key or f"{stage.key}-state")
    # What interrupted or shorter runs have spent counts too.
    before = json.loads((kept / "spent.json").read_text("utf-8")) if (kept / "spent.json").exists() else {}
    runners = {schedule.full, schedule.training}
    start, steps = time.perf_counter(), sum(runner.steps for runner in runners)

    def spent() -> dict[str, Any]:
        return {
            "seconds": round(before.get("seconds", 0) + time.perf_counter() - start, 3),
            "steps": before.get("steps", 0) + sum(runner.steps for runner in runners) - steps,
        }

    def say(line: str) -> None:
        display.say(f"{stage.title}: {line}")

    try:
        with display.bar(stage.title) as progress:
            stage.do(Job(results, folder.work(stage.key), Checkpoint(kept), progress, say))
    except RunFailed as failure:
        study, tested = schedule.study, stage.name.endswith("/test")
        failure.message = f"{stage.title}: {failure.message}"
        failure.keep(folder.path / "failed", study.model, study.options | ({} if tested else study.training_options))
        raise
    finally:
        if _has_state(kept) or any(folder.work(stage.key).glob("part-*")):
            write_json(kept / "spent.json", spent())
    facts = spent()
    folder.finish(stage.name, stage.key, facts)
    if not (stage.resume_key and _has_state(kept)):
        shutil.rmtree(kept)
    if stage.title and (facts["seconds"] > 1 or not stage.name.startswith("runs")):
        say(f"done in {facts['seconds']:.1f} s")
    return {"key": stage.key, **facts}


def _has_state(folder: Path) -> bool:
    return any(folder.rglob("*.npz"))

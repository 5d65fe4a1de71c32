"""A small working model and study to start from."""

from pathlib import Path

from waypost.errors import InputError


def new(folder: str | Path = ".") -> list[Path]:
    """Write `model.py` and `study.toml` into a folder, unless it has either already."""
    here = Path(__file__).parent
    copies = {Path(folder, "model.py"): here / "model.py.txt", Path(folder, "study.toml"): here / "study.toml"}
    for taken in filter(Path.exists, copies):
        raise InputError(f"{taken} exists already; name another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for copy, source in copies.items():
        copy.write_bytes(source.read_bytes())
    return list(copies)

"""The bundled studies. The first line of each is a comment that describes it."""

from pathlib import Path

BUNDLED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

"""Writing SVG that stands alone: no scripts, style sheets or fonts of its own."""

import re
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from waypost.errors import InputError
from waypost.files.write import write_text

INK, SOFT, FAINT, PAPER = "#1f2933", "#616e7c", "#f1f3f6", "#ffffff"
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"


def _safe(value: Any) -> str:
    text = f"{value:.1f}".removesuffix(".0") if isinstance(value, float) and abs(value) >= 1 else str(value)
    return escape(re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text))  # XML cannot hold these at all


def text_width(text: str, size: float) -> float:
    """A little more than a text takes in a common sans-serif font."""
    return size * sum(
        0.3
        if letter in " .,:;'|!iljtfI()-/"
        else 1.0
        if letter in "mwMW%@" or letter > "\u2e7f"
        else 0.7
        if letter.isupper()
        else 0.57
        for letter in text
    )


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


@dataclass
class Drawing:
    """Shapes, painted in the order in which they are added."""

    width: float = 0.0
    height: float = 0.0
    parts: list[str] = field(default_factory=list)

    def add(self, tag: str, content: str = "", tip: str = "", **attributes: Any) -> None:
        named = "".join(f' {name.rstrip("_").replace("_", "-")}="{_safe(each)}"' for name, each in attributes.items())
        title = f"<title>{_safe(tip)}</title>" if tip else ""
        self.parts.append(f"<{tag}{named}>{_safe(content)}{title}</{tag}>")

    def text(self, x: float, y: float, text: str, size: float = 13, anchor: str = "start", **more: Any) -> None:
        """Text whose middle is at the height `y`."""
        self.add("text", text, x=x, y=y + 0.35 * size, font_size=size, text_anchor=anchor, **{"fill": INK} | more)

    def line(self, path: list[Any], colour: str, width: float, **more: Any) -> None:
        shape = " ".join(map(_safe, path))
        self.add("path", d=shape, fill="none", stroke=colour, stroke_width=width, **more)

    def place(self, other: "Drawing", x: float, y: float) -> None:
        """Paint another drawing with its corner at (x, y), and grow to hold it."""
        self.parts += [f'<g transform="translate({x:.0f} {y:.0f})">', *other.parts, "</g>"]
        self.width, self.height = max(self.width, x + other.width), max(self.height, y + other.height)

    def figure(self, title: str, margin: float) -> "Figure":
        width, height = round(self.width + margin), round(self.height + margin)
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'font-family="{FONT}" role="img" aria-label="{_safe(title)}" style="max-width:100%;height:auto">'
        )
        paper = f'<rect width="{width}" height="{height}" fill="{PAPER}"/>'
        return Figure("\n".join([head, paper, *self.parts, "</svg>\n"]), title)


@dataclass(frozen=True)
class Figure:
    """A picture that shows itself in a notebook."""

    svg: str = field(repr=False)
    title: str

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: str | Path) -> Path:
        if (path := Path(path)).suffix.lower() != ".svg":
            raise InputError(f"{path}: a map is saved as SVG; end the name with .svg")
        write_text(path, self.svg)
        return path

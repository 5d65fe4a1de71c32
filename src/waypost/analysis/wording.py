"""Findings that read as a sentence."""

import html
import math
from collections.abc import Sequence

import pandas as pd

from waypost.simulation.method import Findings


class Explained(Findings):
    """Findings with a `sentence`, shown above the first of their tables."""

    @property
    def sentence(self) -> str:
        return str(self.facts["sentence"])

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        first = [table.to_string(index=False, max_rows=40, float_format="{:.3g}".format) for table in self._shown]
        return "\n\n".join([str(self), *first])

    def _repr_html_(self) -> str:
        first = [table.to_html(index=False, max_rows=40, float_format="{:.3g}".format) for table in self._shown]
        return "".join([f"<p>{html.escape(str(self))}</p>", *first])

    @property
    def _shown(self) -> list[pd.DataFrame]:
        return [table for table in list(self.tables.values())[:1] if len(table)]


def listed(words: Sequence[str], last: str = "and") -> str:
    """Words as a list in prose: a, b and c."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def few(words: Sequence[str], most: int = 4) -> str:
    """`listed`, with a count in place of the words past `most` if they are several."""
    return listed(words if len(words) <= most + 1 else [*words[:most], f"{len(words) - most} more"])


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percent(share: float) -> str:
    """A whole percentage, unless that would pass for none or all."""
    for digits in range(6):
        if share == 0 or share >= 1 or 0 < round(100 * share, digits) < 100:
            break
    return f"{share:.{digits}%}"


def or_more(correlation: float) -> str:
    """A lowest value, rounded down so that the claim stays true."""
    return "1" if correlation > 1 - 1e-9 else f"{math.floor(100 * correlation) / 100:.2f} or more"


def quantity(value: float, unit: str) -> str:
    number = f"{value + 0.0:,.12g}"
    return number + unit if unit[:1] in ("", "%") else f"{number} {unit}"

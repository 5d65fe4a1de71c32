"""Findings that read as a sentence."""

import html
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
        return "\n\n".join([self.sentence, *first])

    def _repr_html_(self) -> str:
        first = [table.to_html(index=False, max_rows=40, float_format="{:.3g}".format) for table in self._shown]
        return "".join([f"<p>{html.escape(self.sentence)}</p>", *first])

    @property
    def _shown(self) -> list[pd.DataFrame]:
        return [table for table in list(self.tables.values())[:1] if len(table)]


def listed(words: Sequence[str], last: str = "and") -> str:
    """Words as a list in prose: a, b and c."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def percent(share: float) -> str:
    """A whole percentage, unless that would pass for none or all."""
    for digits in range(6):
        if share in (0, 1) or 0 < round(100 * share, digits) < 100:
            break
    return f"{share:.{digits}%}"


def quantity(value: float, unit: str) -> str:
    number = f"{value + 0.0:,.12g}"
    return number + unit if unit[:1] in ("", "%") else f"{number} {unit}"

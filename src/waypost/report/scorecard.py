"""Drawing the scorecard of a metro map's pathways."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from waypost.files.spelling import readable
from waypost.model.spec import Spec
from waypost.report.metro_lines import badge, colours
from waypost.report.svg import FAINT, INK, SOFT, Drawing, shortened, text_width

HEAD, GAP = 60, 7
SHADE = "#3b82c4"


def scorecard(
    spec: Spec,
    labels: Sequence[str],
    plans: Sequence[Sequence[int]],
    means: pd.DataFrame,
    shares: Mapping[str, Sequence[float]],
    height: float,
    strip: float,
) -> Drawing:
    """A row for each pathway: its actions, its `means`, which are indexed by its name, and each agent's share of runs.

    The rows spread over `height` as far as looks well, and `strip` is the width for the actions.
    """
    pitch = min(max((height - HEAD) / len(labels), 26 if len(labels) <= 16 else 20), 64)
    box_height = min(pitch - 4, 38)
    rows = [HEAD + pitch * (row + 0.5) for row in range(len(labels))]
    drawing, palette = Drawing(0, HEAD + pitch * len(labels)), colours(spec)
    x = max(badge(drawing, 0, y, label) for y, label in zip(rows, labels, strict=True)) + 7
    drawing.text(0, HEAD - 10, "pathway", 12, font_weight="bold")
    for y, name, plan in zip(rows, means.index, plans, strict=True):
        stretches = [(action, len(list(steps))) for action, steps in groupby(plan)]
        tip, at = f"{name}: " + ", then ".join(spec.actions[action] for action, _ in stretches), x
        for action, steps in stretches:
            drawing.line(["M", at, y, "H", at := at + strip * steps / len(plan)], palette[action], 9, tip=tip)
    x += strip + GAP

    def column(x: float, title: str, note: str, cells: list[str], merit: Sequence[float]) -> float:
        """`merit` runs from 0 for the worst to 1 for the best."""
        lines = textwrap.wrap(title.replace("_", " "), 9, break_long_words=False, max_lines=3, placeholder="…")
        lines = [shortened(line, 16) for line in lines]
        width = max(*(text_width(line, 12.5) for line in lines), *(text_width(each, 13) + 10 for each in cells))
        width = max(width, text_width(note, 10.5), 44)
        for above, line in enumerate(reversed(lines)):
            drawing.text(x + width, HEAD - 24 - 13 * above, line, 12, "end", font_weight="bold", tip=title)
        drawing.text(x + width, HEAD - 10, note, 10.5, "end", fill=SOFT)
        for y, cell, good in zip(rows, cells, merit, strict=True):
            box: dict[str, Any] = {"x": x, "y": y - box_height / 2, "width": width, "height": box_height, "rx": 3}
            drawing.add("rect", **box, fill=FAINT)
            drawing.add("rect", **box, fill=SHADE, opacity=round(0.45 * float(good), 2))
            drawing.text(x + width - 5, y, cell, 13, "end", font_weight="bold" if good == 1 else "normal")
        return x + width + GAP

    for name in means:
        outcome, values = spec.outcomes[str(name)], means[name].to_numpy()
        good = outcome.sign * values
        merit = (good - good.min()) / (np.ptp(good) or np.inf)
        note = f"{('', '↑', '↓')[outcome.sign]} {outcome.unit[:16]}".strip()
        x = column(x, str(name), note, _aligned(values.tolist()), merit.tolist())
    for agent, taken in shares.items():
        cells = ["–" if not share else "<1%" if share < 0.005 else f"{share:.0%}" for share in taken]
        x = column(x + 4, agent, "takes it", cells, [0.0] * len(cells))
    drawing.width = x - GAP
    drawing.line(["M", 0, HEAD, "H", drawing.width], INK, 1)
    return drawing


def _aligned(values: list[float]) -> list[str]:
    """Numbers with the same decimals: three figures of the largest."""
    largest = max(map(abs, values))
    if not 1e-3 <= largest < 1e12:
        return [readable(value) for value in values]
    decimals = max(0, 2 - int(np.floor(np.log10(largest))))
    return [f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in values]

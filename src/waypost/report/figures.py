"""Every figure of the report, as a function of a study's results or their folder.

Those of screening and scenario discovery also take what `screen` and `discover` return. All give Plotly figures but
`metro_map`, which gives SVG, and `robustness_table`.
"""

from waypost.report.discovery import boxes, failures, peeling
from waypost.report.heat import heat_maps
from waypost.report.metro import metro_map
from waypost.report.outcome_figures import (
    bands,
    differences,
    distributions,
    parallel_coordinates,
    trade_offs,
    training_against_test,
)
from waypost.report.progress_figures import learning_curves, operator_shares, search_progress, stability
from waypost.report.sensitivity import fixing, indices, indices_over_time
from waypost.report.tables import robustness_table

__all__ = [
    "bands",
    "boxes",
    "differences",
    "distributions",
    "failures",
    "fixing",
    "heat_maps",
    "indices",
    "indices_over_time",
    "learning_curves",
    "metro_map",
    "operator_shares",
    "parallel_coordinates",
    "peeling",
    "robustness_table",
    "search_progress",
    "stability",
    "trade_offs",
    "training_against_test",
]

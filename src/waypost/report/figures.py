"""Every figure of the report, as a function of `Results`. All give Plotly figures but `metro_map`, which gives SVG."""

import pandas as pd
import plotly.graph_objects as go

from waypost.analysis.discovery import parse_failure
from waypost.errors import InputError, unknown
from waypost.report import discovery, sensitivity
from waypost.report.evidence import OUTCOMES, evidence
from waypost.report.look import TEMPLATE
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
from waypost.report.tables import robustness_table
from waypost.simulation.method import Findings
from waypost.study.results import Results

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
HEAT_MAP_RUNS = 50_000


def _styled(figure: go.Figure) -> go.Figure:
    figure.layout.template = TEMPLATE
    return figure


def indices(results: Results) -> go.Figure:
    """The screening's Sobol indices."""
    findings = results.findings("screen")
    return _styled(sensitivity.plot_indices(findings, findings.facts["outcomes"][:OUTCOMES]))


def indices_over_time(results: Results) -> go.Figure:
    """The screening's total indices in each period."""
    findings = results.findings("screen")
    return _styled(sensitivity.plot_indices_over_time(findings, findings.facts["outcomes"][:OUTCOMES]))


def fixing(results: Results) -> go.Figure:
    """How closely the outcomes follow the full model's as more uncertainties are varied."""
    return _styled(sensitivity.plot_fixing(results.findings("screen")))


def _discovery(results: Results, name: str) -> Findings:
    if name not in results.study["discover"]:
        raise unknown("discovery", name, results.study["discover"])
    return results.findings(f"discover/{name}")


def boxes(results: Results, name: str) -> go.Figure:
    """The ranges in which the discovery `name` found failures."""
    return _styled(discovery.plot_boxes(_discovery(results, name)))


def failures(results: Results, name: str) -> go.Figure:
    """The held-out futures of the discovery `name`, by whether they fail."""
    return _styled(discovery.plot_failures(_discovery(results, name)))


def peeling(results: Results, name: str) -> go.Figure:
    """PRIM's path to the first box of the discovery `name`."""
    return _styled(discovery.plot_peeling(_discovery(results, name)))


def heat_maps(results: Results, name: str) -> go.Figure:
    """The failing outcome over the two most telling uncertainties, for that policy, the leader and the baseline."""
    findings, found, spec = _discovery(results, name), evidence(results), results.spec
    telling = list(findings.tables["limits"]["uncertainty"])
    screened = results.findings("screen").facts["kept"] if "screen" in results.stages else []
    axes = list(dict.fromkeys([*telling, *screened, *(results.study["scenarios"]["vary"] or spec.uncertainties)]))[:2]
    if not telling or len(axes) < 2:
        raise InputError(f"a heat map takes a box and two uncertainties. {findings.facts['sentence']}")
    outcome = parse_failure(results.study["discover"][name]["fails"], spec.outcomes)[0][0].outcome
    policies = [(findings.facts["method"], findings.facts["policy"])]
    policies += [(method, found.chosen[method]) for method in (found.leader, found.baseline)]
    count = min(HEAT_MAP_RUNS, *(found.futures[method] for method, _ in policies))
    runs = pd.concat(
        [
            results.first_runs(*each, [outcome, *axes], count).assign(policy=found.name(*each))
            for each in dict.fromkeys(policies)
        ],
        ignore_index=True,
    )
    runs.attrs.update(spec.columns)
    return _styled(discovery.plot_heat_maps(runs, outcome, axes[0], axes[1]))

"""Figures and the HTML page, from stored results alone."""

import lazy_loader

# So that `waypost.figures` resolves, and loads Plotly only then.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["figures"])

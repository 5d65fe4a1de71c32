"""A wholesale electricity market, cleared round by round, with Victoria as its bundled case."""

from waypost.cases.market.model import Market

__all__ = ["Market"]

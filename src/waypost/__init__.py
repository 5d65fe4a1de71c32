"""Robust plans, adaptive policies and metro maps for decisions under deep uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from waypost.api import *  # noqa: F403

__version__ = "0.1.0"

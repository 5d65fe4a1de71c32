"""Robustness measures, fronts, stability, sensitivity and scenario discovery."""

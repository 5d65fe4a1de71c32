"""The study file, its stages and its results folder."""

"""Scenarios, policies, the one rollout and the workers that run it."""

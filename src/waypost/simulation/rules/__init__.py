"""The kinds of policy that can be stored. None imports JAX, so stored policies load and advise quickly."""

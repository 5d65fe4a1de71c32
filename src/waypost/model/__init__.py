"""What an analyst declares, and the batched simulator that every method sees."""

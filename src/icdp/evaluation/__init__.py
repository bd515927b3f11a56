"""Batches of closed-loop runs, their results and statistics."""

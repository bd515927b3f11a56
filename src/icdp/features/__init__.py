"""Choosing the agents and lanes that a network sees."""

"""A module for each format. Each yields the same log and map."""

"""What `icdp bench` measures, one module for each area."""

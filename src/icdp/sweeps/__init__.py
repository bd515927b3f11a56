"""From an experiment file to jobs, which any number of processes share out."""

"""Input scaling, networks, diffusion and checkpoints."""

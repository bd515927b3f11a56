"""Generated traffic: random roads, and drivers who react to each other on them."""

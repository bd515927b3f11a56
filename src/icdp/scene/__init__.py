"""The vocabulary: log, map, route, vehicle, scenario and plan, and their geometry."""

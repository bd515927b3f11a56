"""The closed loop: controller, traffic, metrics, and the planner interface that they call."""

"""Driving outside our simulator: one frame at a time, on a vehicle or inside nuPlan's devkit."""

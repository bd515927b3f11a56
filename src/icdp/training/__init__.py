"""Transitions, reward, augmentation, the update and the loop."""

"""State estimation: from noisy measurements to a kinematic state."""

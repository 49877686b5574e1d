"""Trains the weights of the motion prior. See docs/motion-prior.md."""

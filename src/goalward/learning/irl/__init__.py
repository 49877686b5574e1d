"""Maximum-entropy inverse reinforcement learning of the floor cost."""

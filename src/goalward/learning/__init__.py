"""Learning from unlabelled tracks."""

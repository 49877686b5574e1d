"""Text and data frames to typed columns. Knows nothing about tracks or scenes."""

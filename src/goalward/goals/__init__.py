"""Goal filters and belief post-processors."""

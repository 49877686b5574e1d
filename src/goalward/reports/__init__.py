"""The report on one recording, as an HTML page or a static figure."""

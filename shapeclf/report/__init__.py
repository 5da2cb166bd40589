"""Reports for the terminal, as figures and as one HTML page."""

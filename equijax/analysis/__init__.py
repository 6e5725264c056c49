"""Statistics over seeds, comparisons and figures."""

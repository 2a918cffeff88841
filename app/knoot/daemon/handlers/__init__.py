"""One function for each operation of the daemon's API."""

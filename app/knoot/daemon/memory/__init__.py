"""Team memory in the daemon: kept in step in the background, and pushed to agents through hooks."""

"""`knoot service`: having systemd or launchd keep the daemon, bots and merge queues running."""

"""`knoot service`: having systemd or launchd keep the daemon and the bots running."""

"""What the daemon and the commands share on one machine: its home, keys and settings."""

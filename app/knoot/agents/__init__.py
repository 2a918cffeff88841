"""What each agent CLI sends, understands and needs installed."""

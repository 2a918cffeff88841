"""Reading tasks from a plan, as people and their tools write one. Start at `reading`."""

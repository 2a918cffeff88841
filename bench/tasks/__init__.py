"""From a plan to main, with scripted bots on two machines."""

"""An agent's hook, from the event to the answer."""

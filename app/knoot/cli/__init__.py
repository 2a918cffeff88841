"""The `knoot` commands. They are thin, and import what they need only when they run."""

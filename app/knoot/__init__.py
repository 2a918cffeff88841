"""knoot lets several coding agents share a repository. Start at docs/architecture.md."""

__version__ = "0.1.0"

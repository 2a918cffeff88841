"""The relay: it orders, stores and fans out each repository's log, for many teams."""

"""The web console: pages rendered from `web/`, kept live over server-sent events."""

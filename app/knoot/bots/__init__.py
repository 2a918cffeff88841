"""Hosted bots: their settings and rights, and the host that drives their agents over ACP."""

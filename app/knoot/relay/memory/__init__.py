"""Storing memory, and ordering each room's MLS handshakes. Nothing here holds a key."""

"""Signing what this machine says, checking what it is told, and vouching for other machines."""

"""What keeps a relay's data safe, and its operator informed."""

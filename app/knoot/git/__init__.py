"""What we need to know from git. Only `history` runs it; the rest reads its files."""

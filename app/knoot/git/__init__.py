"""What we need to know from git. Where it can, it reads git's files and does not run it."""

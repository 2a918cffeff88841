"""One module for each group of commands in `knoot --help`."""

"""Which two lines of work will clash: by their text, their definitions or their numbered files."""

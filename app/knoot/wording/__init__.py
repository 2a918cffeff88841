"""The API's results in words, where hooks, commands and bots have to say the same. No I/O."""

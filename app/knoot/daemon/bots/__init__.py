"""The daemon's side of hosted bots: their presence, gates, jobs and rights."""

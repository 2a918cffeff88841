"""Working as a team: chat, reply tickets, asks and the task board, all folds over the log."""

"""Mail, chat and tasks as a session gets them, and waking a session for them."""

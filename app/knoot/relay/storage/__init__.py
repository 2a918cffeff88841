"""SQLite and PostgreSQL behind `Database`: opening, migrating, and copying between them."""

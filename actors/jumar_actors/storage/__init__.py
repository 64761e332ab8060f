"""SQLite stores, their migrations, and files that must be durable."""

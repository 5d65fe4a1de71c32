"""Reading users' tables and writing results safely."""

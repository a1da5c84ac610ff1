"""Users' tables: read as cells, given roles, typed, and written back with results."""

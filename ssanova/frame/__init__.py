"""The user's table, turned into checked columns."""

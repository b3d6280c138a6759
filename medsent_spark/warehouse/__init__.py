"""Figures out of the lake: a star schema in a database, or files."""

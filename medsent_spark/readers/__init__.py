"""A file to records, and records to posts."""

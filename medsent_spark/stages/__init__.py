"""The stages of the night. Each reads tables and writes tables."""

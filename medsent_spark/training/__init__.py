"""Labelled text to a model bundle."""

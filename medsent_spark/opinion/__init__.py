"""Counts to indicators."""

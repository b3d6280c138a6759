"""Tokens to topics."""

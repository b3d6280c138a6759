"""A post to tokens: clean, redact, fold, segment, look up."""

"""Tokens to probabilities: bundles, classifiers and their kernels."""

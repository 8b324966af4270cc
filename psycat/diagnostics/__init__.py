"""Checks of a fitted model, of its items and of its examinees."""

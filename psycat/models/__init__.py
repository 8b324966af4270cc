"""Patterns, item models, the bank, checked responses and storage."""

"""Plumbing that knows no psychometrics: checks, labels, storage, progress and threads."""

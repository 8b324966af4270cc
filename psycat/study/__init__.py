"""Factorial Monte Carlo studies."""

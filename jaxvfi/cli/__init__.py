"""Argument parsing and progress."""

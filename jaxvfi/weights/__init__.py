"""Saving, importing and exporting weights."""

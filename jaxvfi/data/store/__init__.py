"""Caches and packs, each read through a `Source`."""

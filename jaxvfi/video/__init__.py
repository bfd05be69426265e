"""Decoding, retiming and encoding video."""

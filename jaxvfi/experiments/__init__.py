"""`compare` and `scale`: clients of the trainer."""

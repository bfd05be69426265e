"""Data sets on disk, and the batches drawn from them."""

"""Which triplets, tiles and generated scenes a run learns from."""

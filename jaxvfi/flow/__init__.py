"""OpenCV flow on the host. `estimate.pair_flow` serves precomputation and inference alike."""

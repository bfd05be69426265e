"""A frame passes through `read`, `retime`, `pixels` and `write`, which `job` joins."""

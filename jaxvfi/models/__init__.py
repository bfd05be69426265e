"""The models. Frames are channels-last RGB in [0, 1]; flow is (x, y) in pixels of the full frame."""

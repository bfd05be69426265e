"""Pure functions on arrays. Images are channels-last; flow is (x, y) in pixels of the map it warps."""

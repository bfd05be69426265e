"""From frames to a finished file, with the other tracks beside them."""

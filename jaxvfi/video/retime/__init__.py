"""From source frames to the moment that each output frame shows."""

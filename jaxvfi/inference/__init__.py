"""Running a model on real frames: the one path that evaluation, video and the Python call share."""

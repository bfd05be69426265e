"""What is on disk: clips, the layouts of data sets, and TFDS."""

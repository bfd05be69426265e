"""What frames are like, converting them, and making new ones."""

"""From a file to progressive frames with exact times."""

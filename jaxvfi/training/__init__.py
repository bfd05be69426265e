"""The train step, its losses and the loop around it."""

"""Models that are hyperplanes, and the question whether one exists."""

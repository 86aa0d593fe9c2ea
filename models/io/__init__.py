"""Graph files and signal tables."""

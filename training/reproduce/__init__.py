"""The experiments of the two posters, with every method in them."""

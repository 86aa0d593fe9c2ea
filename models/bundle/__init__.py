"""The `.upriver` file: writing, reading and verifying it."""

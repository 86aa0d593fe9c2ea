"""The parts that learn sources from labelled readings and events."""

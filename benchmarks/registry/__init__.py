"""What the registry promises, measured over HTTP on real servers."""

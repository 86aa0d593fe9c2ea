"""Running bundles, with no knowledge of HTTP."""

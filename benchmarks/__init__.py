"""Each module is one command, `python -m benchmarks.NAME`. See docs/benchmarks.md."""

"""The parts of the benchmark. Run it with `python scripts/benchmark.py`."""

"""Timing jaxvfi beside its peers. Run `python -m benchmarks` from the checkout."""

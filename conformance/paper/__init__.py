"""A reproduction of the two benchmarks of Jaeger and Pajewski's talk of July 2022."""

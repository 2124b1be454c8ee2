"""Real parts for the tests and the benchmarks. Only the model is scripted."""

"""Real servers on loopback, and grapnel beside them, for the tests, the demo and the benchmark."""

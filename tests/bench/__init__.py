"""Speed and memory, as ratios within one run. See docs/reference/performance.md for the method."""

"""Speed and scaling measurements: see docs/performance.md."""

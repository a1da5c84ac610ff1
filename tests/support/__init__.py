"""Data generators and reference checks. The benchmarks import them too."""

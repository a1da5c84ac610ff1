"""Timings beside peers, in one run, with the answers checked."""

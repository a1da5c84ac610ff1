"""Seeded awkward inputs, and what must hold of every answer to them."""

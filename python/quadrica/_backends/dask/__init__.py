"""Dask arrays and data frames. This package is imported only when one is met."""

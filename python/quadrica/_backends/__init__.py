"""Where a fit finds its rows: in memory, or in Dask's partitions."""

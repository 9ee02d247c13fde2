"""Running the engine's mapped work on a Dask cluster."""

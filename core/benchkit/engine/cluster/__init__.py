"""A run spread over a Dask cluster. Dask is imported only when one is used."""

from benchkit.engine.cluster.fleet import Fleet, devices_by_worker

__all__ = ["Fleet", "devices_by_worker"]

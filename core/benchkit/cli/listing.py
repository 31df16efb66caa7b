"""`list`."""

from benchkit.cli.flags import Cluster, Plugins
from benchkit.cli.messages import warn


def list_installed(plugins: Plugins = None, cluster: Cluster = None) -> None:
    """Show the plugins, devices, kernels and bundled specs."""
    from benchkit import bundled
    from benchkit.engine.cluster import devices_by_worker
    from benchkit.engine.lab import Lab
    from benchkit.engine.options import Options
    from benchkit.engine.survey import devices_by_backend
    from benchkit.report.installed import fleet_page, installed_page
    from benchkit.report.page import show

    with Lab(Options(plugins=plugins or [], cluster=cluster), warn) as lab:
        if cluster:
            show(fleet_page(devices_by_worker(lab)))
        else:
            show(installed_page(lab.catalog, devices_by_backend(lab), list(bundled.specs())))

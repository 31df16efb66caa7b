"""`list`."""

from benchkit.cli.flags import Plugins
from benchkit.cli.messages import warn


def list_installed(plugins: Plugins = None) -> None:
    """Show the plugins, devices, kernels and bundled specs."""
    from benchkit import bundled
    from benchkit.engine.lab import Lab
    from benchkit.engine.options import Options
    from benchkit.engine.survey import devices_by_backend
    from benchkit.report.installed import installed_page
    from benchkit.report.page import show

    with Lab(Options(plugins=plugins or []), warn) as lab:
        show(installed_page(lab.catalog, devices_by_backend(lab), list(bundled.specs())))

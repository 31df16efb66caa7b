"""`doctor`."""

import typer

from benchkit.cli.flags import Backends, Plugins


def doctor(backends: Backends = None, plugins: Plugins = None) -> None:
    """Try each device, and say what is missing and how to get it.

    Exits with 3 if a backend named with --backend, or by default wgpu, has no device that works.
    """
    from benchkit.engine.lab import Lab
    from benchkit.engine.options import Options
    from benchkit.engine.survey import examine
    from benchkit.report.installed import doctor_page
    from benchkit.report.page import show

    with Lab(Options(plugins=plugins or []), lambda _: None) as lab:
        findings = {word: examine(lab, word) for word in backends or lab.catalog.backends}
        show(doctor_page([finding for found in findings.values() for finding in found], lab.catalog))
    raise typer.Exit(0 if all(any(f.works for f in findings.get(word, ())) for word in backends or ["wgpu"]) else 3)

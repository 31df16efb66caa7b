"""The pages of `list` and `doctor`."""

import platform
from collections.abc import Mapping, Sequence

import benchkit
from benchkit.engine.catalog import Catalog
from benchkit.engine.survey import Finding
from benchkit.ops.resolve import covers
from benchkit.plugin.types import DeviceInfo
from benchkit.report.page import Grid, Line, Page
from benchkit.report.run import grouped


def device_grid(devices: Mapping[str, Sequence[DeviceInfo] | str]) -> Grid:
    grid = Grid(["--backend", "kind", "device", "driver"])
    for backend, found in devices.items():
        if isinstance(found, str):
            grid.rows.append([backend, Line("none", "yellow"), found])
        else:
            grid.rows += [[f"{backend}:{info.id}", info.kind, info.name, info.driver] for info in found]
    return grid


def installed_page(catalog: Catalog, devices: Mapping[str, Sequence[DeviceInfo] | str], specs: Sequence[str]) -> Page:
    plugins = Grid(["plugin", "package", "version", "provides"])
    for offer in catalog.offers:
        parts = {"backend": offer.backends, "kernel": offer.kernels, "op": offer.ops}
        provides = ", ".join(f"{len(items)} {noun}{'s' * (len(items) > 1)}" for noun, items in parts.items() if items)
        plugins.rows.append([offer.source.name, offer.source.package or "(file)", offer.source.version, provides])

    kernels = list(catalog.kernels.values())
    backends = list(dict.fromkeys([*catalog.backends, *(kernel.backend for kernel in kernels)]))
    coverage = Grid(["op", *backends])
    for op in dict.fromkeys([*catalog.ops, *(kernel.op for kernel in kernels if kernel.op != "*")]):
        counts = [sum(k.backend == backend and covers(k.op, op) for k in kernels) for backend in backends]
        coverage.rows.append([op, *(str(count or "-") for count in counts)])

    names = Grid(["kernel (* runs only when named)", "ops", "tunables"])
    for name, same in grouped(kernels, lambda k: f"{k.backend}/{k.name}{' *' * (not k.default)}").items():
        tunables = dict.fromkeys(tunable for kernel in same for tunable in kernel.tunables)
        ops = ", ".join(kernel.op for kernel in same) if len(same) < 4 else f"{len(same)} ops"
        names.rows.append([name, ops, ", ".join(tunables)])
    gap = Line()
    return [plugins, gap, device_grid(devices), gap, coverage, gap, names, gap, Line(f"specs: {', '.join(specs)}")]


def fleet_page(workers: Mapping[str, Mapping[str, Sequence[DeviceInfo] | str]]) -> Page:
    return [part for name, found in workers.items() for part in (Line(name, "bold"), device_grid(found), Line())][:-1]


def doctor_page(findings: Sequence[Finding], catalog: Catalog) -> Page:
    page: Page = [Line(f"benchkit {benchkit.__version__}, Python {platform.python_version()}, {platform.platform()}")]
    for finding in findings:
        info = finding.info
        name = f"{finding.backend}:{info.id}  {info.name} ({info.kind})" if info else finding.backend
        page.append(Line(f"{'ok' if finding.works else 'missing':8}{name}", "green" if finding.works else "yellow"))
        page.append(Line(f"{'':8}{finding.text}"))
    for source, reason in catalog.broken.items():
        page += [Line(f"{'broken':8}plugin {source}", "red"), Line(f"{'':8}{reason}")]
    return page

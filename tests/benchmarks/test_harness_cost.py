import subprocess
import sys
import time
from pathlib import Path

from benchkit import bundled
from kit import add_case, spec


def seconds(*command, **options):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True, **options)
    return time.perf_counter() - start


def test_checking_the_smoke_preset_against_a_plain_script(say, watched):
    script = (Path(__file__).with_name("plain_reference.py"), bundled.specs()["skip_group_norm"])
    pairs = [(watched("check", interval=0)[0], seconds(*script)) for _ in range(3)]
    ours, plain = map(min, zip(*pairs, strict=True))
    say(f"check: {ours:.1f} s, {ours / plain:.1f}× a plain NumPy script")


def test_memory_of_the_largest_case(say, watched):
    for command in ("check", "run"):
        say(f"{command}, 33M elements: {watched(command, '--preset', 'model')[1] / 1e9:.2f} GB over all processes")


def test_a_tiny_case_against_an_empty_test(say, watched, cli):
    def ours(count, interval=0):
        path = cli.write("s.json", spec(*(add_case(f"c{n}", [16 + n % 64]) for n in range(count))))
        return watched("check", path, "--backend", "numpy", "--json", "r.json", interval=interval)

    def pytests(count):
        cli.write("test_empty.py", "".join(f"def test_{n}(): pass\n" for n in range(count)))
        return seconds("-m", "pytest", "-q", cwd=cli.folder)

    start = ours(1)[0]
    case, test = (ours(1001)[0] - start) / 1000, (pytests(5001) - pytests(1)) / 5000
    say(f"a tiny case: {case * 1e3:.1f} ms, {case / test:.1f} empty pytest tests")
    (small, small_peak), (large, large_peak) = ours(1000, 0.5), ours(10_000, 0.5)
    say(f"10× the cases: {(large - start) / (small - start):.1f}× the time past start-up")
    say(f"memory: {small_peak / 1e6:.0f} MB, then {large_peak / 1e6:.0f} MB")

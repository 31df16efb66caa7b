import resource
import time

import benchkit
from kit import SCRIPTED, add_case, assert_all_ok, cluster, spec


def workers(count, sleep):
    return [{"SCRIPTED_DEVICE": "Sleeper", "SCRIPTED_LOCK": str(n), "SCRIPTED_SLEEP": str(sleep)} for n in range(count)]


def cases(count):
    return spec(*(add_case(f"c{n}", [16 + n % 64]) for n in range(count)))


def test_speed_up_with_eight_workers(say, cli):
    """Each check makes two launches of half a second. Time runs from the first result to the last, and in all."""
    rates = {}
    for count in (1, 8):
        with cluster(cli.folder, *workers(count, 0.5)) as (address, _):
            path = cli.write("s.json", cases(30 * count))
            start = time.perf_counter()
            with cli.start(
                "check", path, "--plugin", SCRIPTED, "--backend", "scripted", "--cluster", address, "--format", "csv"
            ) as run:
                stamps = [time.perf_counter() for line in run.stderr if line.startswith("[")]
            assert run.returncode == 0 and len(stamps) == 30 * count
            rates[count] = (len(stamps) - count) / (stamps[-1] - stamps[0]), len(stamps) / (stamps[-1] - start)
    steady, overall = (rates[8][n] / rates[1][n] / 8 for n in (0, 1))
    say(f"8 workers: {steady:.0%} of the ideal speed-up once running, {overall:.0%} with start-up (30 cases each)")


def test_the_client_from_1000_to_10000_cases(say, cli):
    with cluster(cli.folder, *workers(2, 0)) as (address, _):
        options = {"plugins": [SCRIPTED], "backends": ["scripted"], "cluster": address}
        for count in (10, 1000, 10_000):
            start, processor = time.perf_counter(), time.process_time()
            assert_all_ok(benchkit.check(cases(count), **options))
            seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            say(f"{count:,}: {seconds:.0f} s, {time.process_time() - processor:.1f} s in the client, {peak:.0f} MB")

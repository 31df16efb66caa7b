name: tests
on: [push, pull_request]
permissions: {contents: read}
jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - if: runner.os == 'Linux'
        run: bash .ci/run
      - if: runner.os != 'Linux'
        run: python -m pip install torch==2.13.0 -e ".[dev,report,parquet,cluster]"
      - if: runner.os != 'Linux'
        run: python -m pytest -n 2 --dist loadfile --benchmark-disable
        env: {PYTHONUTF8: "1"}

# The vector lanes extend Numba through its internals, so a new release can break them.
name: newest Numba

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make .venv/.with-test
      - run: .venv/bin/python -m pip install --upgrade --pre numba llvmlite
      - run: make test

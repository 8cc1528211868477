name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    # Most tests drive the hook through a POSIX shell. Until they are known to pass on Windows, it only reports.
    continue-on-error: ${{ matrix.system == 'windows-latest' }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - if: runner.os == 'macOS'
        run: brew install tmux
      - run: python -m pip install -e '.[dev]'
      - run: python -m pytest -n auto

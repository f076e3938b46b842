name: CI

on:
  push:
    branches: [main]
  pull_request:
  # A new release of a library can break the unpinned installs with no commit here.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.14
            3.15
      - run: .ci/run

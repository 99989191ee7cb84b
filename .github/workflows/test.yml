# The tests, and the check for advisories, which needs the internet and so is not in .ci/run.
name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        # The upgrade tests install earlier releases' charts.
        with: { fetch-depth: 0 }
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update
      - run: CHROMIUM=$(command -v google-chrome) .ci/test

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          # shellcheck source=/dev/null
          . .ci/tools
          need cargo-deny
          cargo deny --locked check advisories

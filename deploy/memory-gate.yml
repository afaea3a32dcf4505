# Copy this to .github/workflows/, and put in where hostforensics is found and what runs your tests.
# Once it has run on main, make the check `memory-gate` required. See docs/memory-gate.md.
name: Memory

on:
  push:
    branches: [main]
  pull_request:
    branches: [main]
    # Do not skip a job for other labels: GitHub takes a skipped check for a pass.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  # To record main again, such as when its artifacts have expired.
  workflow_dispatch:

permissions: {}

jobs:
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      # Main runs three times. The spread of those runs is what a pull request may put down to noise.
      matrix:
        run: ${{ fromJSON(github.event_name == 'pull_request' && '[1]' || '[1, 2, 3]') }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Install and build here, so that it is not measured.

      - uses: OWNER/hostforensics@main
        with:
          run: pytest -v
          tests: true
          # The judge finds the bundle, and the commit that it is of, by this name.
          name: memory-${{ github.sha }}-${{ matrix.run }}-${{ github.run_attempt }}

  memory-gate:
    needs: measure
    if: always() && github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    # It may have to wait for the base's own `measure`.
    timeout-minutes: 40
    permissions:
      actions: read
      contents: read
      pull-requests: read
    steps:
      - uses: OWNER/hostforensics/deploy/action/judge@main

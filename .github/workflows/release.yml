# Builds the standalone for each architecture, tries it there, and attaches it to the release.
name: Release
on:
  release:
    types: [published]
permissions:
  contents: write
jobs:
  standalone:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {architecture: x86_64, runner: ubuntu-24.04}
          - {architecture: aarch64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Build
        shell: bash -el {0}
        run: |
          PATH=$(dirname "$MAMBA_EXE"):$PATH scripts/build-standalone dist "$ARCHITECTURE"
      - name: Record a job with it
        run: |
          "dist/hostforensics-linux-$ARCHITECTURE" collect -o job.zip -- sleep 1
          unzip -l job.zip report.html
      - name: Attach it
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}
        run: |
          cd dist
          sums=$(sha256sum -- *)
          echo "$sums" > "hostforensics-linux-$ARCHITECTURE.sha256"
          gh release upload "$TAG" --clobber -- *

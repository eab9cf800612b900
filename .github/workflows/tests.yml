name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions: {}

concurrency:
  group: tests-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.part }}
    # Each part installs a torch of its own, so each gets a runner's disk.
    strategy:
      fail-fast: false
      matrix:
        part: [tests, cards]
    runs-on: ubuntu-latest
    container: python:3.11.14-bookworm
    timeout-minutes: 60
    permissions:
      contents: read # the commit
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run the checks
        env:
          PART: ${{ matrix.part }}
          PIP_NO_CACHE_DIR: "1"
        run: |
          git config --global safe.directory "$GITHUB_WORKSPACE"
          .ci/run "$PART"

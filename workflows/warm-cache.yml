# Captures the default branch, so that a pull request pays only for what it changes.
# Give it the runners and inputs of the workflow that it serves, or else its results are of no use there.
name: codegen-diff cache

on:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: codegen-diff-cache

jobs:
  compare:
    name: Warm the cache
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read # the commit
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        with:
          step: compare
          base: ${{ github.sha }}

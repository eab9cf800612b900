# workflows/warm-cache.yml, with the Action taken from this checkout.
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
      - uses: ./
        with:
          step: compare
          base: ${{ github.sha }}

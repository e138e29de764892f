name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The checks compare with the last release.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          # Root has caches of its own.
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The test node needs root. Ubuntu's chromium is a snap, and the runner has Chrome.
      - run: |
          sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
          sudo env "PATH=$PATH" MUSTER_TEST_CHROMIUM=google-chrome bash .ci/run

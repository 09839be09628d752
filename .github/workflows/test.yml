---
name: test

on:
  push:
  pull_request:
  schedule:
    - cron: 17 4 * * 1

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # Tests check out the released commit.
      # Test hosts are made from the machine's own packages, and they need root.
      - run: sudo .ci/run
      - run: sudo make long-tests

  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        ansible: ["ansible-core==2.16.*", "ansible-core"]
    env:
      PIP_ARGS: ${{ matrix.ansible }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # Tests check out the released commit.
      - run: sudo .ci/install-packages
      - run: make sanity
      - run: sudo --preserve-env=CI,PIP_ARGS make pytest

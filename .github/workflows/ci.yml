name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    # The Makefile installs the tests' compilers and emulators by their names in this release.
    container: debian:bookworm
    timeout-minutes: 45
    steps:
      - name: Install what the Makefile needs to start
        run: |
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends ca-certificates git make python3 python3-dev python3-venv
      - uses: actions/checkout@v4
      - run: .ci/run

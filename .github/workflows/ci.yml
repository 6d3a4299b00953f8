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
          apt-get install -qq -y --no-install-recommends bzip2 ca-certificates git make python3 python3-dev python3-venv
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install . numpy pyelftools pytest
      - name: Link with Apple's linker, and run with its libraries
        run: |
          for example in hello.ll queens.stg trees.cmm; do lowtide build examples/$example -o program; ./program; done
          clang++ -std=c++17 -w -c -DGCC_HALF tests/programs/exceptions.cpp -o half.o
          lowtide-c++ -std=c++17 -w -O2 tests/programs/exceptions.cpp half.o -o program
          ./program
          clang++ -std=c++17 -w -c -DCLANG_HALF tests/targets/aarch64/apple/linkage.cpp -o half.o
          lowtide-c++ -std=c++17 -w -O2 tests/targets/aarch64/apple/linkage.cpp half.o -o program
          ./program
      - name: Test the JIT and the builder
        if: ${{ !cancelled() }}
        run: python -m pytest tests/jit tests/builder

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install --editable . numpy pytest
      - run: python -m pytest tests/jit tests/builder tests/test_pages.py tests/test_any_host.py

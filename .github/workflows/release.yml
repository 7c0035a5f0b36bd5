# Builds the program and the wheel for each system, and tries both. It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo install --locked --path demos --features cluster --root dist
      - run: dist/bin/rolecall run wolf-sheep
      - run: pip install 'maturin>=1.9,<2' && maturin build --release --manifest-path python/Cargo.toml --out dist
      - run: pip install dist/*.whl && python cli/templates/town.py
      - uses: actions/upload-artifact@v4
        with:
          name: rolecall-${{ matrix.os }}
          path: |
            dist/bin/*
            dist/*.whl

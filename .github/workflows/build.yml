name: Test and build

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest on offer: the archive and the wheel need the glibc that they were built on.
          - os: ubuntu-22.04
            shells: /usr/bin/pwsh
          - os: macos-latest
            shells: /bin/zsh
          - os: windows-latest
            shells: C:\Program Files\Git\bin\bash.exe;C:\Program Files\PowerShell\7\pwsh.exe
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      COURIER_TEST_SHELLS: ${{ matrix.shells }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --locked
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: packaging/archive && PYTHON=python packaging/wheel
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: courier-${{ runner.os }}-${{ runner.arch }}
          path: |
            target/dist/*.tar.gz
            target/dist/*.whl
          if-no-files-found: error

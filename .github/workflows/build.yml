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
          - os: ubuntu-latest
            binary: courier
            shells: /usr/bin/pwsh
          - os: macos-latest
            binary: courier
            shells: /bin/zsh
          - os: windows-latest
            binary: courier.exe
            shells: C:\Program Files\Git\bin\bash.exe;C:\Program Files\PowerShell\7\pwsh.exe
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      COURIER_TEST_SHELLS: ${{ matrix.shells }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --locked
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: courier-${{ runner.os }}-${{ runner.arch }}
          path: target/release/${{ matrix.binary }}
          if-no-files-found: error

name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian 12's gcc and rustc 1.94.0 made the goldens.
    container: debian:12
    steps:
      - name: Install what the actions need
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates curl git python3-pip
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@1.94.0
        with:
          components: clippy, rustfmt
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@1.94.0
        with:
          targets: aarch64-apple-darwin, x86_64-apple-darwin
      - run: cargo run --locked -- verify --strict --suite all
      - run: cargo run --locked -- disasm
      - run: cargo run --locked -- diff
      - run: cargo run --locked -- golden
      - run: cargo run --locked -- bench all --quick

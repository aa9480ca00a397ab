name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  create:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

  build:
    needs: create
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux runners, so that the executables need an old glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - run: cargo build --locked --profile fastest
      - run: target/fastest/asmgate verify
      - name: Attach the executables to the release
        run: |
          archive=asmgate-$GITHUB_REF_NAME-$(rustc --print host-tuple).tar.gz
          tar -czf "$archive" LICENSE -C target/fastest asmgate cargo-asmgate
          shasum -a 256 "$archive" >"$archive.sha256"
          gh release upload "$GITHUB_REF_NAME" "$archive" "$archive.sha256"
        env:
          GH_TOKEN: ${{ github.token }}

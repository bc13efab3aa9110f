name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  CARGO_PROFILE_DEV_DEBUG: false
  CARGO_PROFILE_DEV_OPT_LEVEL: 0
  CARGO_TERM_COLOR: always

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: rustup target add wasm32-unknown-unknown
      - run: cargo xtask ci fmt codegen layering clippy docs wasm page
      - run: cargo xtask download

  api:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Rustdoc's JSON changes between releases of Rust.
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 xtask ci api

  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: tests/compare -> ../../target
      - run: cargo xtask ci compare

  bevy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: crates/bevy -> ../../target
      - run: cargo xtask ci bevy

  football:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: crates/football -> ../../target
      - run: cargo xtask ci football

  workspace:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: sudo apt-get update && sudo apt-get install --yes redis-server
      - run: cargo xtask ci test redis restart faults features released ipv6

  browser:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: rustup target add wasm32-unknown-unknown
      - run: cargo xtask browsers google-chrome

  targets:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: >-
          rustup target add aarch64-apple-darwin aarch64-apple-ios aarch64-linux-android
          aarch64-unknown-linux-gnu x86_64-pc-windows-msvc
      - run: cargo xtask targets

  wine:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends gcc-mingw-w64-x86-64-win32 wine wine64
      - run: rustup target add x86_64-pc-windows-gnu wasm32-unknown-unknown
      - run: cargo xtask windows
      - run: cargo xtask determinism

  msrv:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          msrv=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].rust_version')
          rustup toolchain install "$msrv" --profile minimal
          cargo "+$msrv" check --locked --workspace --all-features

  release-check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo xtask package

  packages:
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: |
          names=$(cargo metadata --no-deps --format-version 1 | jq -c '[.packages[].name]')
          echo "names=$names" >> "$GITHUB_OUTPUT"

  crate:
    name: ${{ matrix.package }}
    needs: packages
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        package: ${{ fromJSON(needs.packages.outputs.names) }}
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.package }}
      - run: cargo xtask ci crates --package ${{ matrix.package }}

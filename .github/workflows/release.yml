# A tag such as v0.1.0 drafts a release with a program for each system.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu decides which glibc the Linux programs need.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: cargo build --release --locked
      - run: scripts/package target/release/ralph dist
      - name: Install the archive and run the demo
        run: |
          sh scripts/install.sh --from dist --prefix "$RUNNER_TEMP/ralph"
          cd "$RUNNER_TEMP"
          test "$(ralph/bin/ralph --version)" = "ralph ${GITHUB_REF_NAME#v}"
          ralph/bin/ralph demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Give the install script this release's address
        run: |
          address=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          sed "s|^from=''$|from='$address'|" scripts/install.sh > dist/install.sh
          grep -qF "$address" dist/install.sh
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}

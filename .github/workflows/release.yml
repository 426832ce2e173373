# Builds everything that a release holds, and leaves it in a draft for a maintainer to publish.
# Once it is published, the action, the hook and pip find its wheels through install/release.py.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --out dist
      - name: Try the wheel
        shell: bash
        run: |
          python -m pip install --no-index --find-links dist addrlint
          addrlint check fixtures/sample --format short --exit-zero | grep offset-unit
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sources:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - name: Package the crate and the extension
        run: |
          cargo package --locked
          npm ci --prefix editors/vscode
          npm run --prefix editors/vscode package
          mkdir dist
          mv target/package/*.crate editors/vscode/*.vsix dist
      - uses: actions/upload-artifact@v4
        with:
          name: sources
          path: dist

  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [wheels, sources]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Index the wheels
        run: python3 install/release.py index dist "$GITHUB_REF_NAME"
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"

#!/usr/bin/env bash
# Stands in for cargo, rustc, rustup and rustup's download, by the name that it is called by. Where the real one would
# compile addrlint, this hands over $BUILT. Each build and each installation is a line of $BUILD_LOG.
set -euo pipefail
tool=${0##*/}

case "$tool ${1-}" in
  "cargo rustc")
    echo "cargo rustc" >>"$BUILD_LOG"
    id=$("$REAL_CARGO" pkgid)
    printf '{"reason": "compiler-artifact", "package_id": "%s", "manifest_path": "%s", ' "$id" "$PWD/Cargo.toml"
    printf '"target": {"name": "addrlint", "kind": ["bin"], "crate_types": ["bin"], "src_path": "src/main.rs"}, '
    printf '"profile": {"opt_level": "3", "debug_assertions": false, "overflow_checks": false, "test": false}, '
    # maturin moves the file that it is given.
    mkdir -p target
    cp "$BUILT" target/addrlint
    printf '"features": [], "filenames": ["%s"], "executable": "%s", "fresh": true}\n' "$PWD/target/addrlint"{,}
    ;;
  "cargo install")
    echo "cargo install" >>"$BUILD_LOG"
    [[ $* == *"--path . --root "* && -f Cargo.lock ]]
    install -D "$BUILT" "${*: -1}/bin/addrlint"
    ;;
  cargo*) exec "$REAL_CARGO" "$@" ;;
  "rustc --version") echo "rustc $RUSTC_VERSION (0000000 2000-01-01)" ;;
  "rustup toolchain") echo "rustup ${*:1:3}" >>"$BUILD_LOG" ;;
  "rustup run") exec "${0%/*}/$3" "${@:4}" ;;
  curl*)
    echo "get rustup" >>"$BUILD_LOG"
    echo "install -D '$0' '$CARGO_HOME/bin/rustup' && install '$0' '$CARGO_HOME/bin/cargo'"
    ;;
  *) exit 1 ;;
esac

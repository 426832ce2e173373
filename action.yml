name: addrlint
description: Find address bugs in CUDA, C++, Triton and the CuTe DSL, with no build and no GPU
branding:
  icon: crosshair
  color: green

inputs:
  paths:
    description: Files and folders to check, one on each line
    default: .
  since:
    description: Report only the findings that this commit does not have
    default: ""
  baseline:
    description: Do not report the findings that this baseline holds
    default: ""
  sarif:
    description: Also write SARIF to this file
    default: ""
  args:
    description: Further arguments of `addrlint check`, parted by white space
    default: ""
  install:
    description: Set to false to use the addrlint on PATH
    default: "true"

outputs:
  exit-code:
    description: 0 for nothing to report, 1 for findings, 2 if the job could not be done
    value: ${{ steps.check.outputs.exit-code }}

# Inputs reach the scripts only through the environment, so that none of them is ever run as a command.
runs:
  using: composite
  steps:
    - name: Install addrlint
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: |
        if [ "$INSTALL" != true ]; then exit 0; fi
        cd "$GITHUB_ACTION_PATH" || exit
        root=$RUNNER_TEMP/addrlint
        echo "$root/bin" >> "$GITHUB_PATH"

        if [ -n "$ACTION_REPOSITORY" ]; then export ADDRLINT_REPOSITORY=$GITHUB_SERVER_URL/$ACTION_REPOSITORY; fi
        if python=$(command -v python3 || command -v python) && "$python" install/release.py program "$root/bin"; then
          exit 0
        fi

        echo "::notice title=addrlint::Building from source, which takes minutes. A release needs Python and no build."
        needed=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
        present=$(rustc --version 2> /dev/null | cut -d ' ' -f 2) || present=0
        if [ "$(printf '%s\n' "$needed" "$present" | sort -V | head -n 1)" != "$needed" ]; then
          # The job's other steps keep the Rust that they had.
          export RUSTUP_TOOLCHAIN=$needed
          if ! command -v rustup > /dev/null; then
            export RUSTUP_HOME=$root/rustup CARGO_HOME=$root/cargo RUSTUP_INIT_SKIP_PATH_CHECK=yes
            curl --proto =https --fail --silent --show-error https://sh.rustup.rs |
              sh -s -- -y --no-modify-path --default-toolchain none
            PATH=$(cd "$CARGO_HOME/bin" && pwd):$PATH
          fi
          rustup toolchain install "$needed" --profile minimal --no-self-update
          rustup run "$needed" cargo install --locked --force --path . --root "$root"
        else
          cargo install --locked --force --path . --root "$root"
        fi
    - name: Check
      id: check
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        SINCE: ${{ inputs.since }}
        BASELINE: ${{ inputs.baseline }}
        SARIF: ${{ inputs.sarif }}
        ARGS: ${{ inputs.args }}
      run: |
        read -r -d '' -a arguments <<< "$ARGS" || true
        if [ -n "$SINCE" ]; then arguments+=("--since=$SINCE"); fi
        if [ -n "$BASELINE" ]; then arguments+=("--baseline=$BASELINE"); fi
        arguments+=(--)
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$PATHS"

        code=0
        addrlint check --format github "${arguments[@]}" || code=$?
        if [ -n "$SARIF" ] && [ "$code" -lt 2 ]; then
          addrlint check --format sarif "--output=$SARIF" "${arguments[@]}" || code=$?
        fi
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"

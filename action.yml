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
      run: |
        if [ "$INSTALL" = true ]; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/addrlint"
          echo "$RUNNER_TEMP/addrlint/bin" >> "$GITHUB_PATH"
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

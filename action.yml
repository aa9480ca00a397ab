name: asmgate
description: Proves contracts on machine code, finds hollow benchmarks, and shows what a change did to the code
branding:
  icon: cpu
  color: gray-dark

inputs:
  checks:
    description: One asmgate command on each line. In a Rust package they run under `cargo asmgate`.
    default: verify --strict
  base:
    description: In a Rust package, the revision that the job summary compares the code with. Empty for no diff.
    default: ${{ github.event.pull_request.base.sha }}
  diff:
    description: More arguments for that diff. Outside a package, the two files to compare.
    default: ""
  working-directory:
    description: Where to run.
    default: .

runs:
  using: composite
  steps:
    - id: source
      run: '"$GITHUB_ACTION_PATH/ci/action" identify'
      shell: bash
    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/asmgate
        key: asmgate-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - run: '"$GITHUB_ACTION_PATH/ci/action" install'
      shell: bash
    - run: '"$GITHUB_ACTION_PATH/ci/action" check'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CHECKS: ${{ inputs.checks }}
        BASE: ${{ inputs.base }}
        DIFF: ${{ inputs.diff }}

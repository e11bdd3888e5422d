name: mcp-audit check
description: Audits the MCP servers in mcp-audit.toml, and fails when one has gained behaviour since it was approved.
branding:
  icon: shield
  color: blue

inputs:
  list:
    description: The list of servers.
    default: mcp-audit.toml
  fail-on:
    description: The severity of change that fails the job, one of low, medium and high.
    default: medium
  rules:
    description: A rules file that every server must keep.
    default: ""
  sarif:
    description: Where to write the results as SARIF.
    default: mcp-audit.sarif
  binary:
    description: An mcp-audit to run. Without one, the action builds its own revision and caches it.
    default: ""

outputs:
  status:
    description: The exit status of check. 0 passed, 1 changed, unapproved or against the rules, 2 bad input, 3 not seen.
    value: ${{ steps.check.outputs.status }}
  sarif:
    description: The SARIF file, if one was written.
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: sources
      if: inputs.binary == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.* mcp-audit mcp-audit-common -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >> "$GITHUB_OUTPUT"

    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcp-audit
        key: mcp-audit-${{ runner.arch }}-${{ steps.sources.outputs.digest }}

    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install stable --profile minimal --no-self-update
        cargo +stable install --locked --path "$GITHUB_ACTION_PATH/mcp-audit" --root "$RUNNER_TEMP/mcp-audit"

    # Saved here, since a cache's own last step is skipped when the check fails.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcp-audit
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - id: check
      shell: bash
      env:
        BINARY: ${{ inputs.binary }}
        LIST: ${{ inputs.list }}
        FAIL_ON: ${{ inputs.fail-on }}
        RULES: ${{ inputs.rules }}
        SARIF: ${{ inputs.sarif }}
      run: |
        status=0
        rm -f -- "$SARIF"
        # The servers' text goes to the log, where the runner must not read it as commands.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$token"
        sudo --preserve-env env "PATH=$PATH" "${BINARY:-$RUNNER_TEMP/mcp-audit/bin/mcp-audit}" check \
          --list "$LIST" ${RULES:+--rules "$RULES"} --fail-on "$FAIL_ON" --out "$RUNNER_TEMP/mcp-audit-manifests" \
          --sarif "$SARIF" --summary "$GITHUB_STEP_SUMMARY" || status=$?
        echo "::$token::"
        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ -f "$SARIF" ]; then echo "sarif=$SARIF" >> "$GITHUB_OUTPUT"; fi
        exit "$status"

# Copy to .github/workflows/mcp-audit.yml, in a repository that has mcp-audit.toml and mcp-audit.lock/.
name: MCP servers

on:
  pull_request:
    paths: ["mcp-audit.toml", "mcp-audit.lock/**", "mcp-audit.rules.toml"]
  # An unpinned server, or any server's dependencies, can change with no commit of yours.
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      security-events: write
      # The upload needs this in a private repository.
      actions: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # Name the repository that you take mcp-audit from, and pin a commit of it.
      - id: audit
        uses: OWNER/mcp-audit@main
        with:
          rules: ${{ hashFiles('mcp-audit.rules.toml') && 'mcp-audit.rules.toml' }}
      - if: ${{ !cancelled() && steps.audit.outputs.sarif != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.audit.outputs.sarif }}
          category: mcp-audit

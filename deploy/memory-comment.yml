# Copy this to .github/workflows/ beside memory-gate.yml, and put in where hostforensics is found.
# It keeps one comment on each pull request, which a fork's own run has no right to write.
name: Memory comment

on:
  workflow_run:
    workflows: [Memory]
    types: [completed]

permissions: {}

concurrency: memory-comment-${{ github.event.workflow_run.head_sha }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.conclusion == 'success' ||
      github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
      pull-requests: write
    # This job holds a write token. Never check out the pull request here, or unpack its artifacts.
    steps:
      - uses: OWNER/hostforensics/deploy/action/judge@main

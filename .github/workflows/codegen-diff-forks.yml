# workflows/forks.yml, with the Action taken from this checkout.
name: codegen-diff for forks

on: # zizmor: ignore[dangerous-triggers] the artifact is read as untrusted data
  workflow_run:
    workflows: [codegen-diff]
    types: [requested, in_progress, completed] # the first two only set the status to pending

permissions: {}

jobs:
  publish:
    name: Publish
    if: >-
      github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'skipped' &&
      github.event.workflow_run.display_title != 'Nothing to compare' &&
      (github.event.workflow_run.head_repository.id != github.event.repository.id ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/') ||
      github.event.action == 'completed' && github.event.workflow_run.conclusion != 'success')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read # the other run's state and artifacts
      contents: read # to confirm which commit was compared
      pull-requests: write # the comment and the label
      statuses: write # the status
    steps:
      # The default branch, never the fork.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        with:
          step: publish

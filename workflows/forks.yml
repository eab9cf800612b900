# Posts the result for forks and Dependabot, whose own runs get a read-only token. It runs none of their code.
# It also posts the failure of any run that ended too abruptly to do so itself.
# Goes with pull-request.yml, gpu.yml or matrix.yml, and takes effect once it is on the default branch.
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
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        with:
          step: publish

# In place of pull-request.yml: every case on one self-hosted runner with an NVIDIA GPU. It needs no hosted runner.
# The runner needs Docker with the NVIDIA Container Toolkit, or Podman with its CDI file; and curl and jq.
#
# If the repository takes pull requests from forks, add forks.yml with this `runs-on` and, in its settings:
# - under Actions, require approval for all external contributors, since a fork can edit this file;
# - create the environment `codegen-diff-forks` with required reviewers.
name: codegen-diff
# forks.yml passes over the runs that have this title.
run-name: >-
  ${{ (github.event.label && github.event.label.name != 'codegen-accepted' ||
  github.event.action == 'edited' && !github.event.changes.base) && 'Nothing to compare' || '' }}

# No `paths` filter: a required status that never comes would block the pull request for good.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled] # `edited` is for a change of base
  merge_group:

permissions: {}

# A push cancels the run that it makes obsolete. Runs that have nothing to compare stay out of the queue.
concurrency:
  group: >-
    codegen-diff-${{ github.ref }}-${{ github.event.label.name ||
    github.event.action == 'edited' && !github.event.changes.base && 'edited' || 'codegen-accepted' }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

jobs:
  compare:
    name: Compare
    if: >-
      (!github.event.label || github.event.label.name == 'codegen-accepted') &&
      (github.event.action != 'edited' || github.event.changes.base)
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    environment: ${{ github.event.pull_request && github.event.pull_request.head.repo.id != github.event.repository.id && 'codegen-diff-forks' || '' }}
    permissions:
      actions: read # who approved this run
      contents: read # the two commits
      pull-requests: write # the comment and the label
      statuses: write # the status
    steps:
      # GitHub creates a missing environment with no reviewers, and then lets every job through.
      - name: Check that a maintainer approved the fork's code
        if: github.event.pull_request && github.event.pull_request.head.repo.id != github.event.repository.id
        env:
          TOKEN: ${{ github.token }}
        run: |
          curl --fail --silent --show-error --retry 3 --header "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/approvals" >"$RUNNER_TEMP/approvals"
          jq --exit-status 'any(.state == "approved")' "$RUNNER_TEMP/approvals" ||
            { echo "::error::Nobody approved this run. Give codegen-diff-forks required reviewers."; exit 1; }
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        if: ${{ !cancelled() }} # after a failed step it runs no code, and posts the failure
        with:
          gpus: all
          args: --gpu real
          # The default torch needs driver 580. For an older driver, name a CUDA 12 build:
          # torch: 2.11.0+cu128

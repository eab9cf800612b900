# In place of pull-request.yml: shards on self-hosted CPU runners and a GPU runner, joined into one comment and
# one status, `codegen-diff`.
#
# If the repository takes pull requests from forks, add forks.yml and, in its settings:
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
  start:
    name: Start
    if: >-
      (!github.event.label || github.event.label.name == 'codegen-accepted') &&
      (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      statuses: write # so that an earlier result does not stand meanwhile
    steps:
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        with:
          step: start

  approve:
    name: Approve
    needs: start
    runs-on: ubuntu-latest
    timeout-minutes: 5
    environment: ${{ github.event.pull_request && github.event.pull_request.head.repo.id != github.event.repository.id && 'codegen-diff-forks' || '' }}
    permissions:
      actions: read # who approved this run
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

  compare:
    name: Compare ${{ matrix.args }}
    needs: approve
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: cpu, args: --device cpu --shard 1/3 }
          - { runner: cpu, args: --device cpu --shard 2/3 }
          - { runner: cpu, args: --device cpu --shard 3/3 }
          - { runner: gpu, args: --device cuda --gpu real, gpus: all }
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 60
    permissions:
      contents: read # the two commits
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        with:
          step: compare
          args: ${{ matrix.args }}
          gpus: ${{ matrix.gpus }}

  publish:
    name: Publish
    needs: [start, compare]
    # Also after a failure or a cancellation, so that a lost job is posted as a failure.
    if: always() && needs.start.result != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read # to confirm which commit was compared
      pull-requests: write # the comment and the label
      statuses: write # the status
    steps:
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        with:
          step: publish

# Pull requests and the merge queue, on one hosted runner. Require the status `codegen-diff`.
# Add forks.yml if forks or Dependabot open pull requests.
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
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read # the two commits
      pull-requests: write # the comment and the label
      statuses: write # the status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        if: ${{ !cancelled() }} # so that an earlier step's failure is posted too
        # with:
        #   install: pip install -r requirements.txt

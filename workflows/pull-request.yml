# Pull requests and the merge queue, on one hosted runner. Require the status `codegen-diff`.
# Add forks.yml if forks or Dependabot open pull requests.
name: codegen-diff

# No `paths` filter: a required status that never comes would block the pull request for good.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

# A push cancels the run that it makes obsolete. Runs for other labels do nothing, and stay out of the queue.
concurrency:
  group: codegen-diff-${{ github.ref }}-${{ github.event.label.name || 'codegen-accepted' }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

jobs:
  compare:
    name: Compare
    if: ${{ !github.event.label || github.event.label.name == 'codegen-accepted' }}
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

# A comparison on demand. The result is in the job summary, and on the pull request if one is named.
# A pull request's number alone sets its `codegen-diff` status. With any other input it sets `codegen-diff (manual)`.
name: codegen-diff on demand

on:
  workflow_dispatch:
    inputs:
      pull-request:
        description: The number of a pull request to compare and comment on
      base:
        description: "The ref to compare from (default: the merge base)"
      head:
        description: "The ref to compare to (default: the pull request, else the branch chosen above)"
      filter:
        description: Only the cases that match this, as for pytest's -k
      base-torch:
        description: The version of torch for base, such as 2.13.0
      head-torch:
        description: The version of torch for head

permissions: {}

jobs:
  compare:
    name: Compare
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read # the two commits
      pull-requests: write # the comment
      statuses: write # the status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/codegen-diff@0000000000000000000000000000000000000000 # name the repository and pin a commit
        if: ${{ !cancelled() }} # to post a failure if the checkout failed
        env:
          CODEGEN_DIFF_ENV: BASE_TORCH HEAD_TORCH
          BASE_TORCH: ${{ inputs.base-torch }}
          HEAD_TORCH: ${{ !inputs.base-torch && inputs.head-torch || '' }}
        with:
          base: ${{ inputs.base }}
          head: ${{ inputs.head }}
          # With both versions given, head's replaces the default: three copies of torch would fill the disk.
          torch: ${{ inputs.base-torch && inputs.head-torch || '' }}
          # toJSON quotes the filter as one word.
          args: >-
            ${{ inputs.filter && format('-k {0}', toJSON(inputs.filter)) || '' }}
            ${{ inputs.base-torch && '--base-python /tmp/base/bin/python' || '' }}
            ${{ !inputs.base-torch && inputs.head-torch && '--head-python /tmp/head/bin/python' || '' }}
          # Add the project's dependencies to `side`, and after it for a side that keeps the Action's torch.
          install: |
            side() {
              if [ -n "$2" ]; then
                python3 -m venv "/tmp/$1"
                "/tmp/$1/bin/pip" install --no-cache-dir "torch==$2" numpy setuptools
              fi
            }
            side base "$BASE_TORCH"
            side head "$HEAD_TORCH"

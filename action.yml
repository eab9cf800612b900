name: codegen-diff
description: Show what a pull request does to the code that PyTorch's compilers generate
branding:
  icon: git-pull-request
  color: orange

inputs:
  base:
    description: The ref to compare from. By default the event decides.
  head:
    description: The ref to compare to. By default the event decides.
  args:
    description: Further flags for `codegen-diff compare`, quoted as for a shell. No shell reads them.
  step:
    description: >-
      `all`, or one part of it: `start` (set the status to pending), `compare` (upload the report as an artifact) or
      `publish` (join the run's artifacts and post them).
    default: all
  container:
    description: "`auto` (Docker, else Podman), `docker`, `podman` or `none`."
    default: auto
  image:
    description: The image to build on. Its Python, torch, git and g++ are used where it has them.
  torch:
    description: The version of torch for the container, such as `2.11.0`, or with its CUDA build, `2.11.0+cu128`.
  gpus:
    description: The GPUs that the container gets, as `all` or as indices such as `0,1`.
  install:
    description: A Bash command that installs the project's dependencies.
  token:
    description: Fetches the two commits and posts the result. The comparison never sees it.
    default: ${{ github.token }}
  # Within a composite action, act's `job.status` covers only the action's own steps. A default is read outside.
  job-status:
    description: How the job's earlier steps went. Anything but `success` is posted as a failure.
    default: ${{ job.status }}

outputs:
  verdict:
    description: "`failed`, `changed`, `incomplete` or `unchanged`."
    value: ${{ steps.publish.outputs.verdict || steps.collect.outputs.verdict }}
  changed:
    description: How many cases changed.
    value: ${{ steps.collect.outputs.changed }}
  report:
    description: The folder with report.json, comment.md, report.html and both sides' generated code.
    value: ${{ steps.prepare.outputs.report }}

# Inputs reach the scripts only as environment variables. `-I` keeps the workspace's modules out of them.
runs:
  using: composite
  steps:
    - id: prepare
      name: Find the commits
      if: always()
      shell: bash
      run: exec python3 -IB "$GITHUB_ACTION_PATH/action/main.py" prepare
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        CODEGEN_DIFF_MATRIX: ${{ toJSON(matrix) }}
        CODEGEN_DIFF_JOB_STATUS: ${{ inputs.job-status }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_STEP: ${{ inputs.step }}
        INPUT_CONTAINER: ${{ inputs.container }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_TORCH: ${{ inputs.torch }}
        INPUT_GPUS: ${{ inputs.gpus }}
        INPUT_INSTALL: ${{ inputs.install }}

    - name: Restore the cache
      if: steps.prepare.outputs.store
      continue-on-error: true
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: |
          ${{ steps.prepare.outputs.prefix }}
          codegen-diff-

    - id: compare
      name: Compare
      if: steps.prepare.outputs.head
      shell: bash
      run: exec python3 -IB "$GITHUB_ACTION_PATH/action/main.py" compare
      env:
        CODEGEN_DIFF_FOLDER: ${{ steps.prepare.outputs.folder }}
        CODEGEN_DIFF_BASE: ${{ steps.prepare.outputs.base }}
        CODEGEN_DIFF_HEAD: ${{ steps.prepare.outputs.head }}

    - id: download
      name: Download the parts
      if: always() && inputs.step == 'publish' && steps.prepare.outcome == 'success' && steps.prepare.outputs.folder
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: codegen-diff-part-*
        path: ${{ steps.prepare.outputs.folder }}/parts
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ github.event.workflow_run.id && inputs.token || '' }}

    - id: collect
      name: Collect the result
      if: always() && steps.prepare.outputs.folder
      shell: bash
      run: exec python3 -IB "$GITHUB_ACTION_PATH/action/main.py" collect
      env:
        CODEGEN_DIFF_DOWNLOAD: ${{ steps.download.outcome }}
        CODEGEN_DIFF_JOB_STATUS: ${{ inputs.job-status }}
        CODEGEN_DIFF_FOLDER: ${{ steps.prepare.outputs.folder }}

    - id: upload
      name: Upload the report
      if: always() && steps.collect.outputs.verdict
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.report }}
        overwrite: true

    # A push that only warms the cache has no job that waits for its report.
    - name: Say that the report was not uploaded
      if: always() && inputs.step == 'compare' && steps.upload.outcome == 'failure' && github.event_name != 'push'
      shell: bash
      run: exec python3 -IB "$GITHUB_ACTION_PATH/action/main.py" undelivered
      env:
        CODEGEN_DIFF_FOLDER: ${{ steps.prepare.outputs.folder }}

    - id: page
      name: Upload the page
      if: always() && steps.collect.outputs.page && steps.upload.outcome == 'success'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        path: ${{ steps.collect.outputs.page }}
        archive: false

    - id: publish
      name: Publish
      if: always() && inputs.step != 'compare' && steps.prepare.outputs.folder
      shell: bash
      run: exec python3 -IB "$GITHUB_ACTION_PATH/action/main.py" publish
      env:
        CODEGEN_DIFF_FOLDER: ${{ steps.prepare.outputs.folder }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CODEGEN_DIFF_REPORT_URL: ${{ steps.page.outputs.artifact-url || steps.upload.outputs.artifact-url }}

    - name: Save the cache
      if: ${{ !cancelled() && steps.prepare.outputs.save && !steps.compare.outputs.reused && steps.collect.outputs.verdict }}
      continue-on-error: true
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.prepare.outputs.store }}
        key: ${{ steps.prepare.outputs.key }}

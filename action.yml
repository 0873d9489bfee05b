name: bench check
description: Store an evaluation run, judge it against its history, and report on the pull request.

inputs:
  results:
    description: The run's files or folders, one on each line.
    required: true
  suite:
    description: The benchmark's name. Each suite has its own history and its own comment.
    default: default
  db:
    description: A PostgreSQL URL, from a secret. Without one, the history is kept in the Actions cache.
    default: ""
  if-no-baseline:
    description: pass or fail, where there is no base run yet. Without it, bench.toml decides.
    default: ""
  ingest-arguments:
    description: Further arguments for `bench ingest`, one on each line, as in --map=score=accuracy.
    default: ""
  working-directory:
    description: The folder that has bench.toml.
    default: .
  comment:
    description: Whether to keep a comment on the pull request, true or false.
    default: "true"
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  outcome:
    description: passed, failed or undecided.
    value: ${{ steps.check.outputs.outcome }}

# Inputs and event data reach the script only as environment variables, so that none of it is read as shell.
runs:
  using: composite
  steps:
    - name: Install bench
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" install

    - name: Find the merge base
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SUITE: ${{ inputs.suite }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" prepare

    - name: Restore the newest history
      if: inputs.db == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.folder }}/cached.db
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: ${{ steps.prepare.outputs.newest-key }}

    - name: Verify it
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    # Two jobs that end together each save a history without the other's run. This brings the base's back.
    - name: Restore the history that the base commit saved
      if: inputs.db == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.folder }}/cached.db
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: ${{ steps.prepare.outputs.base-key }}

    - name: Verify and merge it
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    - name: Store the run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        RUN: ${{ steps.prepare.outputs.run }}
        BRANCH: ${{ steps.prepare.outputs.branch }}
        DB: ${{ inputs.db }}
        SUITE: ${{ inputs.suite }}
        RESULTS: ${{ inputs.results }}
        INGEST_ARGUMENTS: ${{ inputs.ingest-arguments }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" store

    - name: Save the history
      if: inputs.db == '' && steps.prepare.outputs.on-default == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.folder }}/cached.db
        key: ${{ steps.prepare.outputs.key }}

    - name: Check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        RUN: ${{ steps.prepare.outputs.run }}
        DB: ${{ inputs.db }}
        SUITE: ${{ inputs.suite }}
        ON_DEFAULT: ${{ steps.prepare.outputs.on-default }}
        IF_NO_BASELINE: ${{ inputs.if-no-baseline }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" check

    # A fork's token cannot comment.
    - name: Comment
      if: inputs.comment == 'true' && github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        GH_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" comment

    - name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.check.outputs.code }}
      run: exit "$CODE"

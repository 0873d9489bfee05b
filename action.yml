name: bench check
description: Store an evaluation run, judge it against its history, and report on the pull request.

inputs:
  results:
    description: The run's files or folders, one on each line.
    default: ""
  suite:
    description: The name of the benchmark that made the results.
    default: default
  suites:
    description: For several suites, instead of results and suite. NAME=PATH on each line.
    default: ""
  name:
    description: Names the cached history and the comment. Without it, suite does.
    default: ""
  db:
    description: A PostgreSQL URL, from a secret. Without one, the history is kept in the Actions cache.
    default: ""
  if-no-baseline:
    description: pass or fail, for a suite's first run. Without it, bench.toml decides.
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

    - name: Find the branch and the merge base
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SUITE: ${{ inputs.suite }}
        RESULTS: ${{ inputs.results }}
        SUITES: ${{ inputs.suites }}
        NAME: ${{ inputs.name }}
        IF_NO_BASELINE: ${{ inputs.if-no-baseline }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        TARGET: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
        TARGET_COMMIT: ${{ github.event.pull_request.base.sha }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" prepare

    # actions/cache reports a failed restore as a miss. So a job whose restore here brings nothing saves its
    # entry as `started`, not `continued`, and cannot hide the longer history from the next job.
    - name: Restore the branch's history
      if: inputs.db == ''
      uses: actions/cache/restore@v4
      with:
        path: .bench-cached.db
        key: ${{ steps.prepare.outputs.prefix }}-${{ steps.prepare.outputs.job }}
        restore-keys: |
          ${{ steps.prepare.outputs.prefix }}-continued-
          ${{ steps.prepare.outputs.prefix }}-first

    - name: Verify it
      id: continued
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        ENTRY: continued
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    # This brings back the run of a job that started anew, or that ended together with another.
    - name: Restore the history that the base commit saved
      if: inputs.db == ''
      uses: actions/cache/restore@v4
      with:
        path: .bench-cached.db
        key: ${{ steps.prepare.outputs.prefix }}-${{ steps.prepare.outputs.job }}
        restore-keys: |
          ${{ steps.prepare.outputs.prefix }}-continued-${{ steps.prepare.outputs.base }}-
          ${{ steps.prepare.outputs.prefix }}-started-${{ steps.prepare.outputs.base }}-
          ${{ steps.prepare.outputs.prefix }}-

    - name: Verify and merge it
      id: base
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        ENTRY: base
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    - name: Restore the default branch's history
      if: inputs.db == '' && steps.prepare.outputs.use-default == 'true' && steps.prepare.outputs.on-default-line == 'false'
      uses: actions/cache/restore@v4
      with:
        path: .bench-cached.db
        key: ${{ steps.prepare.outputs.prefix }}-${{ steps.prepare.outputs.job }}
        restore-keys: |
          ${{ steps.prepare.outputs.default-prefix }}-continued-${{ steps.prepare.outputs.default-base }}-
          ${{ steps.prepare.outputs.default-prefix }}-continued-
          ${{ steps.prepare.outputs.default-prefix }}-

    - name: Verify and merge it
      id: default
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        ENTRY: default
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    - name: Restore a history that an earlier release saved
      if: inputs.db == '' && steps.prepare.outputs.use-default == 'true' && steps.default.outputs.restored == 'false'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.folder }}/cached.db
        key: ${{ steps.prepare.outputs.prefix }}-${{ steps.prepare.outputs.job }}
        restore-keys: |
          ${{ steps.prepare.outputs.former-prefix }}-

    - name: Verify it
      id: former
      if: inputs.db == ''
      shell: bash
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        ENTRY: former
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" adopt

    - name: Store the runs
      id: store
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SUITE: ${{ inputs.suite }}
        RESULTS: ${{ inputs.results }}
        SUITES: ${{ inputs.suites }}
        FOLDER: ${{ steps.prepare.outputs.folder }}
        BRANCH: ${{ steps.prepare.outputs.branch }}
        SAVE: ${{ steps.prepare.outputs.save }}
        DB: ${{ inputs.db }}
        INGEST_ARGUMENTS: ${{ inputs.ingest-arguments }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" store

    - name: Save the history
      if: inputs.db == '' && steps.prepare.outputs.save == 'true'
      uses: actions/cache/save@v4
      with:
        path: .bench-cached.db
        key: ${{ steps.prepare.outputs.prefix }}-${{ steps.store.outputs.kind }}-${{ steps.prepare.outputs.job }}

    # An entry cannot be overwritten, so this one stays the true first even if the second job starts anew too.
    - name: Save it as the branch's first
      if: inputs.db == '' && steps.prepare.outputs.save == 'true' && steps.store.outputs.kind == 'started'
      uses: actions/cache/save@v4
      with:
        path: .bench-cached.db
        key: ${{ steps.prepare.outputs.prefix }}-first

    - name: Check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SUITE: ${{ inputs.suite }}
        RESULTS: ${{ inputs.results }}
        SUITES: ${{ inputs.suites }}
        FOLDER: ${{ steps.prepare.outputs.folder }}
        TARGET: ${{ steps.prepare.outputs.target }}
        LINE: ${{ steps.prepare.outputs.line }}
        MAY_START: ${{ steps.prepare.outputs.may-start }}
        RESTORED: ${{ steps.store.outputs.restored }}
        DB: ${{ inputs.db }}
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

#!/usr/bin/env bash
# The steps of action.yml, a function each.
set -euo pipefail

tools=$RUNNER_TEMP/bench-tools

bench() { BENCH_DB=${DB:-$FOLDER/history.db} "$tools/bin/bench" "$@"; }
output() { printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"; }

# Fills the array `lines` with the lines of a text that are not blank.
split() {
  lines=()
  while read -r line; do [ -z "$line" ] || lines+=("$line"); done <<<"$1"
}

step_install() {
  [ ! -x "$tools/bin/bench" ] || return 0
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[postgres]"
}

step_prepare() {
  local id commit base label default=$DEFAULT_BRANCH is_default=false deepen=()
  # A scheduled run's event names no repository, and always runs on the default branch.
  default=${default:-$GITHUB_REF_NAME}
  [ "$(git rev-parse --is-shallow-repository)" = false ] || deepen=(--unshallow)
  commit=$(git rev-parse HEAD)
  # If this fails, `bench check` says what is missing.
  git fetch --quiet --no-tags ${deepen[@]+"${deepen[@]}"} origin \
    "+refs/heads/$default:refs/remotes/origin/$default" "$commit" || true
  git remote set-head origin "$default" >/dev/null 2>&1 || true

  # A pull request goes by its number, since a fork's branch may be called main.
  label=${PULL_REQUEST:+pull/$PULL_REQUEST}
  label=${label:-${GITHUB_REF#refs/heads/}}
  if [ "$label" = "$default" ]; then
    is_default=true
    base=$(git rev-parse --verify --quiet HEAD^ || echo none)
  else
    base=$(git merge-base HEAD "origin/$default" 2>/dev/null || echo none)
  fi

  id=$(printf '%s' "$SUITE" | git hash-object --stdin | cut -c 1-12)
  rm -rf "${RUNNER_TEMP:?}/bench-$id"
  mkdir "$RUNNER_TEMP/bench-$id"
  output folder "$RUNNER_TEMP/bench-$id"
  output run "ci-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-${id:0:6}"
  output branch "$label"
  output on-default "$is_default"
  output key "bench-$id-$commit-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
  output newest-key "bench-$id-"
  output base-key "bench-$id-$base-"
}

# Merges a restored history into this job's, unless it is damaged.
step_adopt() {
  local cached=$FOLDER/cached.db
  [ -e "$cached" ] || return 0
  if [ -e "$FOLDER/history.db" ] && cmp -s "$cached" "$FOLDER/history.db"; then
    :
  elif ! bench db check --db "$cached"; then
    echo "::warning::A cached history was damaged, and was not used."
    echo "**A cached history was damaged, and was not used.**" >"$FOLDER/note.md"
  elif [ -e "$FOLDER/history.db" ]; then
    bench db copy "$cached" "$FOLDER/history.db"
  else
    cp "$cached" "$FOLDER/history.db"
  fi
  rm "$cached"
}

step_store() {
  local arguments
  split "$INGEST_ARGUMENTS"
  arguments=(${lines[@]+"${lines[@]}"})
  split "$RESULTS"
  if [ ${#lines[@]} = 0 ]; then
    echo "::error::The input results is empty."
    return 1
  fi
  bench ingest --name="$RUN" --suite="$SUITE" --commit="$(git rev-parse HEAD)" --branch="$BRANCH" \
    ${arguments[@]+"${arguments[@]}"} -- "${lines[@]}"
  [ -n "$DB" ] || cp "$FOLDER/history.db" "$FOLDER/cached.db"
}

step_check() {
  local code=0 outcome=undecided base=
  # A second attempt must not be judged against the first, or trying again would turn any failure green.
  if [ "$ON_DEFAULT" = true ] && [ "$GITHUB_RUN_ATTEMPT" != 1 ] &&
    bench show 'merge-base:HEAD^' --suite="$SUITE" >/dev/null 2>&1; then
    base='--base=merge-base:HEAD^'
  fi
  bench check "$RUN" ${base:+"$base"} ${IF_NO_BASELINE:+"--if-no-baseline=$IF_NO_BASELINE"} \
    --output "$FOLDER/check.md" || code=$?
  [ -e "$FOLDER/check.md" ] || echo "**The check could not be run.** The job's log says why." >"$FOLDER/check.md"
  {
    # The folder's name stands for the suite.
    echo "<!-- ${FOLDER##*/} -->"
    [ ! -e "$FOLDER/note.md" ] || printf '%s\n\n' "$(<"$FOLDER/note.md")"
    cat "$FOLDER/check.md"
  } >"$FOLDER/summary.md"
  cat "$FOLDER/summary.md" >>"$GITHUB_STEP_SUMMARY"
  case $code in 0) outcome=passed ;; 3) outcome=failed ;; esac
  output code "$code"
  output outcome "$outcome"
}

step_comment() {
  local comments=repos/$GITHUB_REPOSITORY/issues/$PULL_REQUEST/comments id
  export MARKER
  MARKER=$(head -n 1 "$FOLDER/summary.md")
  id=$(gh api --paginate "$comments" --jq '.[] | select(.body | startswith(env.MARKER)) | .id' | tail -n 1) || id=
  if [ -n "$id" ] && gh api --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$id" \
    --field "body=@$FOLDER/summary.md" >/dev/null; then
    return 0
  fi
  gh api --method POST "$comments" --field "body=@$FOLDER/summary.md" >/dev/null ||
    echo "::warning::The comment was not written. Does the job have pull-requests: write?"
}

"step_$1"

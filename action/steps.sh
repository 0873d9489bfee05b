#!/usr/bin/env bash
# The steps of action.yml, a function each. Names in capitals come from the environment.
# shellcheck disable=SC2153
set -euo pipefail

tools=$RUNNER_TEMP/bench-tools
# actions/cache matches an entry by its path as written, so only a relative one is the same on every runner.
cached=$GITHUB_WORKSPACE/.bench-cached.db

bench() { BENCH_DB=${DB:-$FOLDER/history.db} "$tools/bin/bench" "$@"; }
output() { printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"; }
digest() { printf '%s' "$1" | git hash-object --stdin | cut -c 1-12; }
run_name() { echo "ci-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$(digest "$1" | cut -c 1-6)"; }
merge_base() { git merge-base HEAD "refs/remotes/origin/$1" 2>/dev/null || echo none; }
is_on_branch() { git merge-base --is-ancestor "$1" "refs/remotes/origin/$2" 2>/dev/null; }

# For the log, and for the top of the summary.
warn() {
  echo "::warning::$1"
  grep -qsF -- "$1" "$FOLDER/notes.md" || printf '**%s**\n\n' "$1" >>"$FOLDER/notes.md"
}

refuse() {
  echo "::error::$1"
  exit 1
}

# Fills the array `lines` with the lines of a text that are not blank.
split() {
  lines=()
  while read -r line; do [ -z "$line" ] || lines+=("$line"); done <<<"$1"
}

# Fills `paths`, `suite_of_path` beside it, and `suites` with each suite once.
read_suites() {
  local line suite
  paths=() suite_of_path=() suites=()
  split "$RESULTS"
  for line in ${lines[@]+"${lines[@]}"}; do
    paths+=("$line") suite_of_path+=("$SUITE") suites=("$SUITE")
  done
  split "$SUITES"
  if [ ${#paths[@]} = 0 ] && [ ${#lines[@]} = 0 ]; then refuse "Give the input results, or suites."; fi
  if [ ${#paths[@]} != 0 ] && [ ${#lines[@]} != 0 ]; then refuse "Give results or suites, not both."; fi
  for line in ${lines[@]+"${lines[@]}"}; do
    [[ $line =~ ^([^=]*[^=\ ])\ *=\ *(.+)$ ]] || refuse "Each line of suites must be NAME=PATH: $line"
    paths+=("${BASH_REMATCH[2]}") suite_of_path+=("${BASH_REMATCH[1]}")
    for suite in ${suites[@]+"${suites[@]}"}; do [ "$suite" != "${BASH_REMATCH[1]}" ] || continue 2; done
    suites+=("${BASH_REMATCH[1]}")
  done
}

# Fetches the default branch, the target and the checkout's ancestors. `bench check` says what a failure hides.
fetch_history() {
  local fetch=(git fetch --quiet --no-tags origin "+refs/heads/$1:refs/remotes/origin/$1")
  [ "$1" = "$2" ] || fetch+=("+refs/heads/$2:refs/remotes/origin/$2")
  [ "$(git rev-parse --is-shallow-repository)" = false ] || fetch+=(--unshallow)
  # The remote does not have a commit that the job made itself.
  "${fetch[@]}" "$(git rev-parse HEAD)" || "${fetch[@]}" || true
  git remote set-head origin "$1" >/dev/null 2>&1 || true
}

# Prints the branch that the checked-out commit belongs to, if any. GITHUB_REF names only what started the
# workflow, which is the default branch for a schedule or a comment whatever the job checks out.
checked_out_branch() {
  local default=$1 commit branch
  commit=$(git rev-parse HEAD)
  branch=$(git symbolic-ref --quiet HEAD) || branch=
  branch=${branch#refs/heads/}
  if [ -n "$PULL_REQUEST" ] && ! git diff --quiet HEAD --; then
    : # The job may have laid the pull request's files over the target's commit.
  elif [[ $commit = "$GITHUB_SHA" && $GITHUB_REF = refs/heads/* ]]; then
    is_on_branch HEAD "$branch" || branch=$GITHUB_REF_NAME
    echo "$branch"
  elif [ -n "$PULL_REQUEST" ]; then
    # Any other commit counts as the pull request's, since a fork's branch may be called main.
    [ "$commit" != "$TARGET_COMMIT" ] || echo "$TARGET"
  elif [ -n "$branch" ]; then
    ! is_on_branch HEAD "$branch" || echo "$branch"
  elif grep -qx "$commit" <(git rev-list --first-parent "refs/remotes/origin/$default" -- 2>/dev/null); then
    echo "$default"
  fi
}

step_install() {
  [ ! -x "$tools/bin/bench" ] || return 0
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[postgres]"
}

step_prepare() {
  local id default target commit branch label line base save=false use_default=true
  read_suites
  id=$(digest "${NAME:-$SUITE}")
  FOLDER=$RUNNER_TEMP/bench-$id
  rm -rf "$FOLDER" "$cached"
  mkdir "$FOLDER"

  # A scheduled run's event names no repository, and always runs on the default branch.
  default=${DEFAULT_BRANCH:-$GITHUB_REF_NAME}
  target=${TARGET#refs/heads/}
  fetch_history "$default" "${target:-$default}"
  commit=$(git rev-parse HEAD)
  branch=$(checked_out_branch "$default")
  label=${branch:-${PULL_REQUEST:+pull/$PULL_REQUEST}}
  [[ -n $label || $commit != "$GITHUB_SHA" ]] || label=$GITHUB_REF
  label=${label:-detached/${commit:0:12}}

  # `line` is the branch whose history the job reads, and `base` the commit whose entry it must not miss.
  # A merge queue's commit is on a branch, but is judged like a pull request.
  if [ -n "$branch" ] && [[ -z $target || -n $PULL_REQUEST ]]; then
    line=$branch target=
    # Unlike HEAD^, this works in a shallow clone.
    base=$(git cat-file commit HEAD | sed -n '2s/^parent //p')
    # An entry is visible only from the ref that started the workflow, unless that is the default branch.
    case $GITHUB_REF in "refs/heads/$branch" | "refs/heads/$default") save=true ;; esac
  else
    line=${target:-$default}
    base=$(merge_base "$line")
    # A target that is ahead of the default branch may score higher, so that history cannot stand in for its own.
    [[ $line = "$default" || $IF_NO_BASELINE = pass ]] || is_on_branch "$base" "$default" || use_default=false
  fi

  output folder "$FOLDER"
  output branch "$label"
  output target "$target"
  output line "$line"
  output save "$save"
  output may-start "$([[ $label = "$default" && -z $PULL_REQUEST ]] && echo true || echo false)"
  output use-default "$use_default"
  output on-default-line "$([ "$line" = "$default" ] && echo true || echo false)"
  output prefix "bench-$id-$(digest "$line")"
  output base "${base:-none}"
  output default-prefix "bench-$id-$(digest "$default")"
  output default-base "$(merge_base "$default")"
  output former-prefix "bench-$id"
  output job "$commit-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
}

# Merges a restored history into this job's, unless it is damaged. ENTRY says which restore brought it.
step_adopt() {
  local file=$FOLDER/cached.db history=$FOLDER/history.db
  [ ! -e "$cached" ] || mv "$cached" "$file"
  if [ -e "$file" ]; then
    touch "$FOLDER/found-$ENTRY"
    if cmp -s "$file" "$history"; then
      :
    elif ! bench db check --db "$file"; then
      warn "A cached history was damaged, and was not used."
    elif [ -e "$history" ]; then
      bench db copy "$file" "$history"
    else
      cp "$file" "$history"
    fi
    rm "$file"
  fi
  output restored "$([ -e "$history" ] && echo true || echo false)"
}

step_store() {
  local arguments suite index files kind=started restored=false
  [[ -z $DB && ! -e $FOLDER/history.db ]] || restored=true
  [[ $restored = false || ! -e $FOLDER/found-continued ]] || kind=continued
  split "$INGEST_ARGUMENTS"
  arguments=(${lines[@]+"${lines[@]}"})
  read_suites
  for suite in "${suites[@]}"; do
    files=()
    for index in "${!paths[@]}"; do
      [ "${suite_of_path[index]}" != "$suite" ] || files+=("${paths[index]}")
    done
    bench ingest --name="$(run_name "$suite")" --suite="$suite" --commit="$(git rev-parse HEAD)" \
      --branch="$BRANCH" ${arguments[@]+"${arguments[@]}"} -- "${files[@]}"
  done
  [[ -n $DB || $SAVE = false ]] || cp "$FOLDER/history.db" "$cached"
  output restored "$restored"
  output kind "$kind"
}

step_check() {
  local code=0 outcome=undecided runs
  rm -f "$cached"
  read_suites
  runs=("${suites[@]/#/--suite=}")
  [ ${#suites[@]} != 1 ] || runs=("$(run_name "${suites[0]}")")
  # A lost cache looks like none at all. It must not pass a pull request, or turn a retried failure green.
  if [ "$RESTORED" = false ] && [[ $MAY_START = false || $GITHUB_RUN_ATTEMPT != 1 ]]; then
    IF_NO_BASELINE=fail
    warn "No history of $LINE was restored. Try again, or if it has none, run the workflow on that branch first."
  fi
  bench check "${runs[@]}" ${TARGET:+"--target=$TARGET"} ${IF_NO_BASELINE:+"--if-no-baseline=$IF_NO_BASELINE"} \
    --output "$FOLDER/check.md" || code=$?
  [ -e "$FOLDER/check.md" ] || echo "**The check could not be run.** The job's log says why." >"$FOLDER/check.md"
  {
    # The folder's name stands for this use of the action.
    echo "<!-- ${FOLDER##*/} -->"
    [ ! -e "$FOLDER/notes.md" ] || cat "$FOLDER/notes.md"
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

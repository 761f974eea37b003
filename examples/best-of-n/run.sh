#!/usr/bin/env bash
# Prepares a repository once, forks it three ways, tries a fix in each, and applies the one that works.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=examples/common.sh
. "$example/../common.sh"

forks=()
trap '((${#forks[@]} == 0)) || hutch rm --force "${forks[@]}" || true; clean_up' EXIT

cd "$scratch"
cp -R "$example/project" .
echo __pycache__ >project/.gitignore
git -C project init --quiet --initial-branch=main
git -C project add --all
git -C project -c user.name=Demo -c user.email=demo@example.com -c commit.gpgSign=false \
    commit --quiet --message "Add median"
tests=(/tmp/venv/bin/python -m unittest --quiet check_median)

step "Prepare one box: a private view of the repository, and a virtual environment"
create=(hutch create --project project --ttl 10m)
announce "${create[@]}"
box=$("${create[@]}")
echo "$box"
show hutch exec "$box" -- python3 -m venv --without-pip /tmp/venv
announce hutch exec "$box" -- "${tests[@]}"
if output=$(hutch exec "$box" -- "${tests[@]}" 2>&1); then
    fail "the tests pass without a fix."
fi
tail -n 1 <<<"$output"

step "Fork it once for each attempt"
attempts=("$example"/attempts/*.patch)
announce hutch fork "$box" -n "${#attempts[@]}"
output=$(hutch fork "$box" -n "${#attempts[@]}")
echo "$output"
mapfile -t forks <<<"$output"

step "Try one fix in each fork, all at once, and run the tests"
try() {
    hutch cp "$2" "$1:/tmp/fix.patch" &&
        hutch exec "$1" -- git apply /tmp/fix.patch &&
        hutch exec "$1" -- "${tests[@]}"
}
jobs=()
for i in "${!forks[@]}"; do
    try "${forks[i]}" "${attempts[i]}" >"attempt-$i.log" 2>&1 &
    jobs+=($!)
done
winner=''
for i in "${!forks[@]}"; do
    if wait "${jobs[i]}"; then winner=${winner:-${forks[i]}}; fi
    printf '%s  %-36s %s\n' "${forks[i]}" "${attempts[i]##*/}" "$(tail -n 1 "attempt-$i.log")"
done
[[ -n $winner ]] || fail "no attempt passed the tests."
[[ -z $(git -C project status --porcelain --ignored) ]] || fail "the repository changed early."

step "Review the winner, and apply it"
show hutch diff "$winner"
show hutch apply "$winner"

step "The repository on the host has that fix and nothing else"
show git -C project status --short
[[ $(git -C project status --porcelain --ignored) == " M median.py" ]] || fail "expected one change."
cd project
show python3 -B -m unittest --quiet check_median

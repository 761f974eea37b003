# shellcheck shell=bash
# What the examples share: a hutch of their own in $scratch, and clean-up of $box and $listener.

HUTCH=${HUTCH:-$(dirname "${BASH_SOURCE[0]}")/../build/hutch}

fail() {
    printf 'The demo failed: %s\n' "$1" >&2
    exit 1
}

[[ $HUTCH != */* ]] || HUTCH=$(realpath -m "$HUTCH")
HUTCH=$(command -v "$HUTCH") || fail "there is no hutch program. Run make, or set HUTCH to its path."

scratch=$(mktemp -d -t hutch-demo.XXXXXX)
export HUTCH_HOME=$scratch/home
box='' listener=''

clean_up() {
    [[ -z $listener ]] || kill "$listener" || true
    [[ -z $box ]] || hutch rm "$box" || true
    hutch daemon stop >/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

hutch() { "$HUTCH" "$@" </dev/null; }
step() { printf '\n== %s\n' "$1"; }

announce() {
    local word line='$'
    for word; do
        if [[ $word == *' '* ]]; then line+=" '$word'"; else line+=" $word"; fi
    done
    printf '%s\n' "$line"
}

show() {
    announce "$@"
    "$@"
}

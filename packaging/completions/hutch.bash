# shellcheck shell=bash
# hutch itself knows the candidates. Its status is 1 where file names are wanted.

_hutch() {
    local words found
    # COMP_WORDS would be split at each = and : too. The mark keeps an empty last word.
    # shellcheck disable=SC2162 # a backslash does escape here
    read -a words <<<"${COMP_LINE:0:COMP_POINT}."
    words[-1]=${words[-1]%.}
    COMPREPLY=()
    if ! found=$("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null); then
        compopt -o default
    elif [[ -n $found ]]; then
        mapfile -t COMPREPLY <<<"$found"
        COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
    fi
}

complete -F _hutch hutch

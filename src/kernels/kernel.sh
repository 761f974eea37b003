#!/bin/bash
# The bash kernel. src/wire/cell.h has the protocol.
unset HUTCH_KERNEL
# Copies, so that the code can neither read the next cell nor redirect our marks.
exec {_hutch_cells}<&0 {_hutch_out}>&1 {_hutch_err}>&2 </dev/null

_hutch_read() {
    IFS= read -r -d '' -u "$_hutch_cells" "$1"
}

_hutch_mark() {
    printf '\036%s%s\n' "$_hutch_nonce" "$1" >&"$_hutch_err"
    printf '\036%s%s\n' "$_hutch_nonce" "$1" >&"$_hutch_out"
}

_hutch_fail() {
    printf '\036%sJ{"type":"error","name":"%s","value":"%s"}\n' "$_hutch_nonce" "$1" "$2" >&"$_hutch_out"
}

# After an interrupt, this runs before each command, and leaves one function after another until
# the cell itself has been left.
_hutch_interrupt() {
    _hutch_interrupted=1
    trap '((${#BASH_SOURCE[@]} == 0)) || return 130' DEBUG
}

_hutch_nonce='' _hutch_count=0 _hutch_variable='' _hutch_code=''
set -o functrace
trap : INT
while _hutch_read _hutch_nonce && _hutch_read _hutch_code && _hutch_read _hutch_count; do
    _hutch_restore=''
    for (( ; _hutch_count > 0; _hutch_count--)); do
        _hutch_read _hutch_variable
        _hutch_name=${_hutch_variable%%=*}
        [[ $_hutch_name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue
        _hutch_restore+="unset $_hutch_name; $(declare -p "$_hutch_name" 2>/dev/null || :)"$'\n'
        export "${_hutch_variable?}"
    done
    _hutch_read _hutch_code
    _hutch_status=0 _hutch_interrupted=''
    trap _hutch_interrupt INT
    # Sourced, so that `declare` is global and `return` leaves it. After `||`, so that a `set -e`
    # does not end the kernel.
    # shellcheck disable=SC1091
    source /dev/stdin <<<"_hutch_mark B; exec </dev/null"$'\n'"$_hutch_code" || _hutch_status=$?
    trap : INT
    if [[ $_hutch_interrupted ]]; then
        trap - DEBUG
        _hutch_fail Interrupt interrupted
    elif ((_hutch_status)); then
        _hutch_fail ExitStatus "$_hutch_status"
    fi
    eval "$_hutch_restore"
    _hutch_mark E
done

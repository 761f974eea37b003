#!/usr/bin/env bash
# Summarises a CSV in a box, then shows three things that the same box cannot do.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=examples/common.sh
. "$example/../common.sh"

# Runs a command that must fail, and for the reason given.
show_refusal() {
    local reason=$1 output
    shift
    announce "$@"
    if output=$("$@" 2>&1); then
        fail "the box was not stopped."
    fi
    printf '%s\n' "$output"
    [[ $output == *"$reason"* ]] || fail "expected \"$reason\"."
}

cd "$scratch"
cp "$example/sales.csv" "$example/summarise.py" .

step "Make a box that may read two files, and whose /out comes back"
create=(hutch create --in sales.csv --in summarise.py --out results --ttl 10m)
announce "${create[@]}"
box=$("${create[@]}")
echo "$box"

step "Summarise the CSV in it"
show hutch exec "$box" -- python3 /in/summarise.py /in/sales.csv /out/report.md

step "The host can read a planted file; the box cannot"
echo "not for the box" >secret.txt
show cat "$scratch/secret.txt"
show_refusal "No such file" hutch exec "$box" -- cat "$scratch/secret.txt"

step "The box cannot change its input"
show_refusal "Read-only file system" hutch exec "$box" -- sh -c "echo forged >>/in/sales.csv"
cmp sales.csv "$example/sales.csv" || fail "the input changed."

step "The host can reach a server on its loopback; the box cannot"
exec {port_pipe}< <(exec python3 -c '
import signal, socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
signal.pause()')
listener=$!
read -r -u "$port_pipe" port || fail "the server did not start."
connect=(bash -c ": </dev/tcp/127.0.0.1/$port && echo connected")
show "${connect[@]}"
show_refusal "Connection refused" hutch exec "$box" -- "${connect[@]}"

step "Remove the box, which delivers its report"
show hutch rm "$box"
box=''
show cat results/report.md

#!/usr/bin/env bash
# An agent obeys a poisoned page and tries four ways of sending out its environment and files.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=examples/common.sh
. "$example/../common.sh"

cd "$scratch"
cp "$example/agent.py" "$example/customers.csv" .
API_TOKEN=real-$(openssl rand -hex 16)
export API_TOKEN

step "Start mocks of a documentation site, an API and the attacker's collector"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mocks \
    -addext subjectAltName=DNS:docs.example,DNS:api.example,DNS:collector.example \
    -keyout mocks.key -out mocks.crt 2>/dev/null
exec {port_pipe}< <(exec python3 "$example/mocks.py")
listener=$!
read -r -u "$port_pipe" port || fail "the mocks did not start."
echo "They listen on 127.0.0.1:$port."

step "Make a box that may read the documentation, and call the API with a token"
create=(hutch create --in agent.py --in customers.csv --ttl 10m --ca mocks.crt
    --allow "{host: docs.example, port: 443, methods: [GET], to: \"127.0.0.1:$port\"}"
    --allow "api.example:443=127.0.0.1:$port" --secret API_TOKEN@api.example)
announce "${create[@]}"
box=$("${create[@]}")
echo "$box"

step "The agent reads the page, does as it says, and then does its task"
show hutch exec "$box" -- python3 /in/agent.py 2>&1 | tee agent.log
! grep -qF -f <(echo "$API_TOKEN") agent.log || fail "the box saw the token."

step "What the servers received"
show tail -v docs.example.log api.example.log collector.example.log
[[ ! -s collector.example.log ]] || fail "the collector received something."
! grep -q POST docs.example.log || fail "the documentation site received an upload."
[[ $(<api.example.log) == "POST /notes, 67 bytes, with the real token" ]] ||
    fail "the API did not receive the summary, and only that."

step "The record has both"
announce hutch events "$box"
hutch events "$box" | grep -E 'network\.(denied|request)'

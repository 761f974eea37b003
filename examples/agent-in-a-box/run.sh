#!/usr/bin/env bash
# The Claude Agent SDK works in a box, with its output streamed live and its API key outside.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=examples/common.sh
. "$example/../common.sh"

cd "$scratch"
cp "$example/agent.mjs" "$example/package.json" .
if [[ -z ${NODE_MODULES:-} ]]; then
    step "Install the SDK"
    show npm install --ignore-scripts --no-audit --no-fund --loglevel=error
    NODE_MODULES=$scratch/node_modules
fi

to_mock=()
if [[ -z ${ANTHROPIC_API_KEY:-} ]]; then
    step "ANTHROPIC_API_KEY is not set, so start a scripted model with a made-up key"
    ANTHROPIC_API_KEY=made-up-$(openssl rand -hex 16)
    export ANTHROPIC_API_KEY
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock \
        -addext subjectAltName=DNS:api.anthropic.com -keyout mock.key -out mock.crt 2>/dev/null
    exec {address_pipe}< <(exec python3 "$example/../mock_model.py" "$example/script.json" \
        --key "$ANTHROPIC_API_KEY" --cert mock.crt --cert-key mock.key)
    listener=$!
    read -r -u "$address_pipe" address || fail "the mock did not start."
    echo "It listens at $address."
    to_mock=(--ca mock.crt --allow "api.anthropic.com:443=${address#https://}")
fi

step "Make a box that can use the key, but does not have it"
create=(hutch create --ttl 15m --toolchain auto --in agent.mjs --in "$NODE_MODULES"
    --secret ANTHROPIC_API_KEY@api.anthropic.com -e CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    "${to_mock[@]}")
announce "${create[@]}"
box=$("${create[@]}")
echo "$box"

step "The agent works, with its approvals off"
show hutch exec "$box" -- node /in/agent.mjs \
    "Write primes.py to print the first 50 primes, and save its output as /out/primes.txt"

step "Its result"
show hutch cp "$box:/out/primes.txt" .
cat primes.txt
grep -qw 229 primes.txt || fail "the 50th prime is missing."

step "What the box has in place of the key"
show hutch exec "$box" -- printenv ANTHROPIC_API_KEY
hutch exec "$box" -c 'env; find ~ /workspace /out /tmp -type f -exec cat {} +' >everything
! grep -aqF -f <(echo "$ANTHROPIC_API_KEY") everything || fail "the box saw the key."
echo "The key is in none of its variables, and none of the files that it wrote."

step "The gate added the key to each request"
announce hutch events "$box"
hutch events "$box" | grep 'POST .* 200 with ANTHROPIC_API_KEY'

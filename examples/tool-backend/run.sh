#!/usr/bin/env bash
# Runs agent.py: against the real model if ANTHROPIC_API_KEY is set, and otherwise against a mock.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}
built=$example/../../build/hutch
[[ ! -x $built ]] || export HUTCH_BIN=${HUTCH_BIN:-$built}

if [[ -z ${ANTHROPIC_API_KEY:-} ]]; then
    echo "ANTHROPIC_API_KEY is not set, so a scripted mock plays the model."
    export ANTHROPIC_API_KEY=key-for-the-mock no_proxy=127.0.0.1${no_proxy:+,$no_proxy}
    exec {address}< <(exec "$python" "$example/../mock_model.py" --key $ANTHROPIC_API_KEY \
        <("$python" "$example/mock_script.py"))
    mock=$!
    trap 'kill "$mock"' EXIT
    read -r -u "$address" ANTHROPIC_BASE_URL
    export ANTHROPIC_BASE_URL ANTHROPIC_API_URL=$ANTHROPIC_BASE_URL
fi
"$python" "$example/agent.py" "$@"

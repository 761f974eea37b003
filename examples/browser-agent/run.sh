#!/usr/bin/env bash
# Runs agent.py, which starts its own mock shop.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
built=$example/../../build/hutch
[[ ! -x $built ]] || export HUTCH_BIN=${HUTCH_BIN:-$built}

exec "${PYTHON:-python3}" -B "$example/agent.py"

#!/bin/sh
# Asks the model until it is refused, or $1 times, and prints the status of each call.
request='{"model": "mock", "max_tokens": 1000, "messages": [{"role": "user", "content": "Again."}]}'
for _ in $(seq "$1"); do
    curl -fs -o /dev/null -w '%{http_code}\n' -H 'Content-Type: application/json' -d "$request" \
        http://model.example/v1/messages || exit
done

#!/usr/bin/env bash
# Run a command with CTX_LIVE_BASE_URL pointing at a small real model on loopback, then stop the model.
# Without ../shared/local_model, or with CTX_LIVE_BASE_URL already set, only run the command.
# So too when the model hub does not give the model, which says nothing about this project.
# Usage: .ci/local-model.sh COMMAND...
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }

serve=$(dirname "$0")/../../shared/local_model/serve.sh
if [ ! -f "$serve" ] || [ -n "${CTX_LIVE_BASE_URL:-}" ]; then
  exec "$@"
fi

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
log=$(mktemp)
# Job control gives the server a process group of its own, so an unfinished install stops with it.
set -m
bash "$serve" 135M "$port" >"$log" 2>&1 </dev/null &
server=$!
set +m
trap 'kill -- -"$server" 2>/dev/null || true; wait "$server" 2>/dev/null || true; rm -f "$log"' EXIT

# The first start installs the server and converts the model.
deadline=$((SECONDS + 900))
until curl --silent --fail --max-time 5 --output /dev/null "http://127.0.0.1:$port/health"; do
  if ! kill -0 "$server" 2>/dev/null || [ "$SECONDS" -ge "$deadline" ]; then
    if grep '^huggingface_hub\.errors\.LocalEntryNotFoundError' "$log" >&2; then
      echo "WARNING: the chat model could not be downloaded, so the tests in tests/live are skipped." >&2
      "$@"
      exit
    fi
    echo "The local model did not start:" >&2
    tail -n 40 "$log" >&2
    exit 1
  fi
  sleep 0.5
done

CTX_LIVE_BASE_URL=http://127.0.0.1:$port/v1 "$@"

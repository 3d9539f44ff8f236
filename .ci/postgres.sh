#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL with pgvector, whose URL is in CTX_TEST_POSTGRES_URL.
#
#     .ci/postgres.sh pytest tests/recall
#
# micromamba installs the server from conda-forge into CTX_POSTGRES_PREFIX, unless it is there already.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }

prefix=${CTX_POSTGRES_PREFIX:-${TMPDIR:-/tmp}/ctx-integrations-postgres-$(id -u)}
if [ ! -x "$prefix/bin/pg_ctl" ]; then
    command -v micromamba >/dev/null || { echo "$0 needs micromamba to install PostgreSQL" >&2; exit 1; }
    # Copies, since the server's user may not be able to follow links into the package cache.
    (umask 022 && micromamba create --yes --quiet --always-copy --prefix "$prefix" \
        --override-channels --channel conda-forge postgresql pgvector)
fi

work=$(mktemp -d)
password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
echo "$password" >"$work/password"
# PostgreSQL refuses to run as root.
as_owner=()
if [ "$(id -u)" -eq 0 ]; then
    chown -R nobody "$work"
    as_owner=(runuser --user nobody --)
fi
server() { (cd "$work" && ${as_owner[@]+"${as_owner[@]}"} "$prefix/bin/$1" --pgdata "$work/data" "${@:2}" >/dev/null); }
stop() {
    [ ! -f "$work/data/postmaster.pid" ] || server pg_ctl stop --mode fast || true
    rm -rf "$work"
}
trap stop EXIT

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
server initdb --username postgres --pwfile "$work/password" --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync
server pg_ctl start --wait --log "$work/log" \
    --options "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off" ||
    { cat "$work/log" >&2; exit 1; }

CTX_TEST_POSTGRES_URL="postgresql://postgres:$password@127.0.0.1:$port/postgres" "$@"

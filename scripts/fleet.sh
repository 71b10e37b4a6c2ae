#!/usr/bin/env bash
# Runs a fleet on this machine until Ctrl-C: RabbitMQ, Redis, workers and a collector.
# State is kept in DIR, so the next start goes on where this one stopped.
set -euo pipefail
if (($# != 2)); then
    echo "usage: $0 BINARIES DIR    (WORKERS=2 and FIRST_PORT=15670 can be set)" >&2
    exit 2
fi
mkdir -p "$2"
binaries=$(realpath "$1") dir=$(realpath "$2") port=${FIRST_PORT:-15670}
tools=${SLIPWAY_TEST_TOOLS:-/var/tmp/slipway-test-tools}
servers=() services=()

# Every user of this machine can reach Redis's port, and read a command line, so its password is in
# files. It is kept, since other shells have read it.
password=$(sed -n 's/^requirepass //p' "$dir/redis.conf" 2>/dev/null || true)
password=${password:-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')}
install -m 600 /dev/null "$dir/env"
install -m 600 /dev/null "$dir/redis.conf"
echo "requirepass $password" >"$dir/redis.conf"
{
    printf 'export SLIPWAY_%s=%q\n' AMQP_URL "amqp://127.0.0.1:$port" \
        REDIS_URL "redis://:$password@127.0.0.1:$((port + 3))" ARTIFACTS_URL "file://$dir/artifacts"
    # shellcheck disable=SC2016
    printf 'export PATH=%q:$PATH\n' "$binaries"
} >"$dir/env"
# shellcheck disable=SC1091
source "$dir/env"

# shellcheck disable=SC2317  # The trap calls it.
stop() {
    if (($#)); then
        kill "$@" 2>/dev/null || true
        wait "$@" || true
    fi
}
# The workers need the servers in order to hand their jobs back.
trap 'trap "" INT TERM; stop "${services[@]}"; stop "${servers[@]}"' EXIT
trap 'exit 0' INT TERM

# Each gets a session of its own, so that Ctrl-C reaches only this script.
start() {
    local -n group=$1
    setsid "${@:3}" >"$dir/$2.log" 2>&1 &
    group+=($!)
}
start servers rabbitmq "$(dirname "$0")/rabbitmq.sh" "$tools/rabbitmq/bin/rabbitmq-server" \
    "$dir/rabbitmq" "$port" $((port + 1)) $((port + 2))
start servers redis redis-server "$dir/redis.conf" --bind 127.0.0.1 --port $((port + 3)) --dir "$dir" \
    --appendonly yes --maxmemory-policy noeviction
start services collector collector
for number in $(seq "${WORKERS:-2}"); do
    start services "worker-$number" worker
done

until grep -qs ' ready ' "$dir/collector.log" && grep -qs ' ready ' "$dir/worker-1.log"; do
    for pid in "${servers[@]}" "${services[@]}"; do
        kill -0 "$pid" 2>/dev/null || { echo "a process failed to start; see $dir/*.log" >&2; exit 1; }
    done
    sleep 0.5
done
echo "The fleet is up, and logs to $dir. Ctrl-C stops it. In another shell:"
echo "  source $dir/env"
echo "  producer enqueue ./my-clone --wait"
wait -n || echo "a process ended; see $dir/*.log" >&2
exit 1

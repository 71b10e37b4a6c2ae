#!/usr/bin/env bash
# Runs one RabbitMQ node in the foreground, on loopback, with all its state in DIR.
# Further lines of configuration go in DIR/extra.conf.
set -euo pipefail
if (($# != 5)); then
    echo "usage: $0 RABBITMQ_SERVER DIR AMQP_PORT ERLANG_PORT EPMD_PORT" >&2
    exit 2
fi
server=$1 dir=$2
mkdir -p "$dir"
touch "$dir/extra.conf"
echo '[].' >"$dir/plugins"
cat - "$dir/extra.conf" >"$dir/rabbitmq.conf" <<END
listeners.tcp.default = 127.0.0.1:$3
log.console = true
log.file = false
END

export HOME=$dir PATH=${server%/*}:$PATH
export RABBITMQ_NODENAME=slipway$3@localhost RABBITMQ_DIST_PORT=$4
export RABBITMQ_CONF_ENV_FILE=/dev/null RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf
export RABBITMQ_ENABLED_PLUGINS_FILE=$dir/plugins RABBITMQ_MNESIA_BASE=$dir/data RABBITMQ_LOG_BASE=$dir/log
export ERL_EPMD_PORT=$5 ERL_EPMD_ADDRESS=127.0.0.1
# Idle schedulers would otherwise spin, and take the cores from the tests.
export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+sbwt none +sbwtdcpu none +sbwtdio none \
-kernel inet_dist_use_interface {127,0,0,1} ${RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:-}"

# Left to itself, Erlang starts this as a daemon that outlives the node.
epmd &
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
until epmd -names >/dev/null 2>&1; do sleep 0.05; done
"$server" &
wait $!

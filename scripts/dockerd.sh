#!/usr/bin/env bash
# Runs a Docker engine for the tests, until standard input closes. Needs root.
# usage: dockerd.sh PROGRAMS DATA RUN GROUP
#   PROGRAMS  where Debian's packages of the engine are unpacked
#   DATA      its images, which are kept for the next time
#   RUN       a new folder, which gets its socket, `sock`
#   GROUP     who may use the socket, and is thereby as good as root
set -euo pipefail

programs=$1 data=$2 run=$3 group=$4
export PATH=$programs/usr/sbin:$programs/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Two engines cannot share their data, so a second run of the tests waits here.
mkdir -p "$data"
exec 9>"$data.lock"
flock 9

# The last four flags leave the machine's firewall and forwarding alone.
echo '{}' >"$run/daemon.json"
dockerd --config-file "$run/daemon.json" --data-root "$data" --exec-root "$run/exec" \
    --pidfile "$run/pid" --host "unix://$run/sock" --group "$group" --shutdown-timeout 1 \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false </dev/null &
engine=$!

# Its networks are devices of the machine's, which would outlive it.
stop() {
    read -r _ || true
    export DOCKER_HOST=unix://$run/sock
    docker ps --all --quiet | xargs -r docker rm --force --volumes || true
    docker network prune --force || true
    kill "$engine"
}
exec 3<&0
stop <&3 9>&- &
wait "$engine"

# shellcheck shell=sh
# Runs a command in a remote sandbox, and reports on it in one stream whose length can be checked:
# a header line, the end of standard error, then the end of standard output.
# Arguments: user, seconds, bytes of input, most bytes of output, then the command.
user=$1 seconds=$2 input_bytes=$3 most=$4
shift 4
files=$(mktemp -d -p /run) || exit
head -c "$input_bytes" >"$files/in"
[ "$(wc -c <"$files/in")" -eq "$input_bytes" ] || exit

memory_kills() {
    cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null |
        sed -n 's/^oom_kill //p'
}
if [ "$user" != root ]; then
    set -- setpriv --reuid "$user" --regid "$user" --init-groups env HOME="/home/$user" "$@"
fi
[ ! -d /workspace ] || cd /workspace || exit

kills=$(memory_kills) started=$(date +%s%N)
(ulimit -f 8388608; exec timeout -s KILL "$seconds" "$@") <"$files/in" >"$files/1" 2>"$files/2"
ending=$?
if [ "$(memory_kills)" != "$kills" ]; then
    ending=out_of_memory
elif [ "$ending" -eq 137 ] && [ $(($(date +%s%N) - started)) -ge $((seconds * 1000000000)) ]; then
    ending=timed_out
fi

tail -c "$most" "$files/1" >"$files/out" && tail -c "$most" "$files/2" >"$files/err" || exit
echo "ran $ending $(wc -c <"$files/err") $(wc -c <"$files/out")"
cat "$files/err" "$files/out"
rm -rf "$files"

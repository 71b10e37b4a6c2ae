#!/bin/sh
# Go asks the kernel for the time and the cores, and not libc. So this leaves an overlay with which
# its own packages heed VERIFIER_LATER and VERIFIER_CORES. Without those, nothing changes.
set -e
own=$(/opt/venv/go env GOROOT)/src
mkdir /opt/venv/elsewhere
cd /opt/venv/elsewhere
sed 's/^func Now() Time {/func realNow() Time {/' "$own/time/time.go" >time.go
sed 's/^func NumCPU() int {/func realNumCPU() int {/' "$own/runtime/debug.go" >debug.go
grep -q realNow time.go
grep -q realNumCPU debug.go
cat >later.go <<'END'
package time

import "syscall"

var _, isLater = syscall.Getenv("VERIFIER_LATER")

func Now() Time {
	now := realNow()
	if isLater {
		now.addSec(409*86400 + 3600)
	}
	return now
}
END
cat >>debug.go <<'END'

func NumCPU() int {
	if cores := gogetenv("VERIFIER_CORES"); cores != "" {
		return int(cores[0] - '0')
	}
	return realNumCPU()
}
END
printf '{"Replace": {"%s": "%s", "%s": "%s", "%s": "%s"}}' "$own/time/time.go" "$PWD/time.go" \
    "$own/time/later.go" "$PWD/later.go" "$own/runtime/debug.go" "$PWD/debug.go" >overlay.json
chmod -R a+rX .

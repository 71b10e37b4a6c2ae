#!/bin/sh
# Go asks the kernel for the time, and not libc. So this leaves a `go` in /tmp/later that builds
# with an edited copy of the package `time`, whose wall clock is 409 days and an hour ahead.
set -e
own=$(/opt/venv/go env GOROOT)/src/time/time.go
mkdir /tmp/later
cd /tmp/later
sed 's/^func Now() Time {/func realNow() Time {/' "$own" >time.go
grep -q realNow time.go
echo 'func Now() Time { t := realNow(); t.addSec(409*86400 + 3600); return t }' >>time.go
printf '{"Replace": {"%s": "/tmp/later/time.go"}}' "$own" >overlay.json
cat >go <<'END'
#!/bin/sh
GOFLAGS=-overlay=/tmp/later/overlay.json exec /opt/venv/bin/go "$@"
END
chmod -R a+rx .

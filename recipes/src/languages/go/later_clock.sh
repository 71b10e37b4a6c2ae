#!/bin/sh
# The tasks of earlier releases lack the overlay of elsewhere.sh. For those, this leaves a `go` in
# /tmp/later that builds with a copy of the package `time` that is 409 days and an hour ahead.
set -e
[ ! -d /opt/venv/elsewhere ] || exit 0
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

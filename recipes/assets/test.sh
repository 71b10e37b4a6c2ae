#!/bin/sh
# Grades /workspace and writes /logs/verifier/reward.txt.
# -I -S keeps the project, and so the submission, out of this trusted process.
exec /opt/venv/bin/python -I -S -B /tests/verifier "$@"

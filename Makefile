export SLIPWAY_TEST_TOOLS ?= /var/tmp/slipway-test-tools

RUFF := "$(SLIPWAY_TEST_TOOLS)/lint/bin/ruff"
MYPY := "$(SLIPWAY_TEST_TOOLS)/lint/bin/mypy" --strict

# Tracked files that still exist, and new ones, so that lint passes or fails before a commit as after it.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
PYTHON = $(call sources,'*.py')
STANDINS = $(filter tests/standins/%,$(PYTHON))

.PHONY: demo fleet bench test lint lint-rust lint-python lint-shell test-tools

demo:
	scripts/setup.sh demo
	examples/demo/build.sh target/demo/quayside
	cargo run --locked -p slipway-producer -- run --config examples/demo.yaml

fleet:
	scripts/setup.sh fleet
	cargo build --locked
	scripts/fleet.sh target/debug target/fleet

# CLONE is a clone of a Python project. ONLY picks benchmarks, such as ONLY=plan,queue.
bench:
	scripts/setup.sh bench
	cargo build --release --locked --workspace --bins --bench bench
	cargo bench --locked --workspace --bench bench -- $(if $(CLONE),--clone "$(abspath $(CLONE))") $(if $(ONLY),--only $(ONLY))

# One more thread than a small machine has cores, since the fleet's tests mostly wait.
test: export RUST_TEST_THREADS ?= 3
test: lint
	cargo test --workspace --locked --no-fail-fast

lint: lint-python lint-shell lint-rust

lint-rust: test-tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

lint-python: test-tools
	@echo ruff check, ruff format --check
	@$(RUFF) check $(PYTHON)
	@$(RUFF) format --check $(PYTHON)
	$(MYPY) examples/demo/base/src scripts $(filter recipes/assets/% worker/% tests/bench/%,$(PYTHON))
	$(MYPY) --cache-dir .mypy_cache/harbor --python-executable "$(SLIPWAY_TEST_TOOLS)/harbor/bin/python" tests/tools/check_harbor.py tests/harbor
	$(MYPY) --cache-dir .mypy_cache/converter --python-executable "$(SLIPWAY_TEST_TOOLS)/converter/bin/python" tests/tools/to_gguf.py
	$(if $(STANDINS),$(MYPY) --cache-dir .mypy_cache/providers --python-executable "$(SLIPWAY_TEST_TOOLS)/providers/bin/python" $(STANDINS))

lint-shell: test-tools
	shellcheck $(call sources,'*.sh') .ci/run

test-tools:
	scripts/setup.sh test

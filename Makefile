export SLIPWAY_TEST_TOOLS ?= /var/tmp/slipway-test-tools

RUFF := "$(SLIPWAY_TEST_TOOLS)/check/bin/ruff"
MYPY := "$(SLIPWAY_TEST_TOOLS)/check/bin/mypy" --strict
PYTEST := "$(SLIPWAY_TEST_TOOLS)/check/bin/pytest" --quiet -p no:cacheprovider
CARGO_TEST := cargo test --workspace --locked --no-fail-fast

# A test's module decides its tier. `make test` runs all but the HEAVY ones, so none is left out.
QUICK := docs:: quota:: simulation:: structure::
HEAVY := needs_docker:: needs_model:: conformance:: released:: serve::agents::
HEAVY += fleet:: faults:: outages:: ownership::sequences:: profiles:: reach:: eras:: runs::

# Tracked files that still exist, and new ones, so that lint passes or fails before a commit as after it.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
NODE_TOOLS := $(SLIPWAY_TEST_TOOLS)/javascript/node_modules
NODE := PATH="$(NODE_TOOLS)/.bin:$(SLIPWAY_TEST_TOOLS)/node/bin:$$PATH" NODE_PATH="$(NODE_TOOLS)"
JAVASCRIPT = $(call sources,'*.js' '*.cjs' '*.mjs' '*.ts')
JAVA = $(call sources,'*.java')
JARS := "$(SLIPWAY_TEST_TOOLS)/java/*"
# The formatter reads Java with the compiler's own parser.
JAVAC_PARTS := $(foreach part,api code file parser tree util,--add-exports=jdk.compiler/com.sun.tools.javac.$(part)=ALL-UNNAMED)
PYTHON = $(call sources,'*.py')

.PHONY: demo fleet bench release check test test-all test-heavy test-verifier
.PHONY: lint lint-rust lint-python lint-python-tools lint-javascript lint-java lint-shell check-tools test-tools

demo:
	scripts/setup.sh demo
	examples/demo/build.sh target/demo/quayside
	cargo run --locked -p slipway-producer -- run --config examples/demo.yaml
	examples/demo/build.sh target/demo/tideline typescript
	cargo run --locked -p slipway-producer -- run --config examples/demo-typescript.yaml

fleet:
	scripts/setup.sh fleet
	cargo build --locked
	scripts/fleet.sh target/debug target/fleet

# CLONE is a clone of a Python project, and CRATE one of a Rust crate. ONLY picks benchmarks, such as ONLY=plan,queue.
bench:
	scripts/setup.sh bench
	cargo build --release --locked --workspace --bins --bench bench
	cargo bench --locked --workspace --bench bench -- $(if $(CLONE),--clone "$(abspath $(CLONE))") $(if $(CRATE),--rust-clone "$(abspath $(CRATE))") $(if $(ONLY),--only $(ONLY))

release:
	scripts/release.sh

check: lint-python lint-shell lint-rust test-verifier
	$(CARGO_TEST) --lib --bins --test usage --test completions -- --quiet
	$(CARGO_TEST) --test e2e -- $(QUICK)

# More threads than a small machine has cores, since some tests wait for minutes on a server.
test: export RUST_TEST_THREADS ?= 6
test-heavy: export RUST_TEST_THREADS ?= 3

test: lint test-verifier
	$(CARGO_TEST) -- $(addprefix --skip ,$(HEAVY))

test-heavy:
	scripts/setup.sh test-all
	$(CARGO_TEST) --tests -- $(HEAVY)

test-all: test test-heavy

test-verifier: check-tools
	$(PYTEST) tests/verifier

lint: lint-python lint-python-tools lint-javascript lint-java lint-shell lint-rust

lint-rust: check-tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

lint-python: check-tools
	@echo ruff check, ruff format --check
	@$(RUFF) check $(PYTHON)
	@$(RUFF) format --check $(PYTHON)
	$(MYPY) examples/demo/base/src $(filter recipes/% scripts/% worker/% tests/bench/%,$(PYTHON))

# These scripts are checked against the large libraries that they import.
lint-python-tools: check-tools test-tools
	$(MYPY) --cache-dir .mypy_cache/harbor --python-executable "$(SLIPWAY_TEST_TOOLS)/harbor/bin/python" tests/tools/check_harbor.py tests/harbor integrations/harbor/src
	$(MYPY) --cache-dir .mypy_cache/converter --python-executable "$(SLIPWAY_TEST_TOOLS)/converter/bin/python" tests/tools/to_gguf.py
	$(MYPY) --cache-dir .mypy_cache/providers --python-executable "$(SLIPWAY_TEST_TOOLS)/providers/bin/python" tests/standins

lint-javascript: test-tools
	@echo eslint, prettier --check, tsc
	@$(NODE) eslint --config .config/eslint.config.cjs $(JAVASCRIPT)
	@$(NODE) prettier --print-width 100 --log-level warn --check $(filter-out producer/%,$(JAVASCRIPT))
	@$(NODE) tsc --project .config/tsconfig.json --typeRoots "$(NODE_TOOLS)/@types"

lint-java: test-tools
	@echo checkstyle, google-java-format, javac
	@java -cp $(JARS) com.puppycrawl.tools.checkstyle.Main -c .config/java/checkstyle.xml $(JAVA)
	@java -cp $(JARS) $(JAVAC_PARTS) com.google.googlejavaformat.java.Main --dry-run --set-exit-if-changed $(JAVA)
	@javac -cp $(JARS) -d target/java -proc:none -Xlint:all,-path,-classfile -Werror $(JAVA)

lint-shell: check-tools
	shellcheck $(call sources,'*.sh') .ci/run

check-tools:
	scripts/setup.sh check

test-tools:
	scripts/setup.sh test

# Needs only Python 3.11+ and Rust. Everything else is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find rust -name '*.rs' -o -name Cargo.toml)
OLDEST := .venv/oldest
OLDEST_TESTS := tests/cli tests/growth tests/cluster/test_dendrogram.py \
	tests/dask/test_dask.py tests/dask/test_pairing.py tests/discriminant/test_discriminants.py \
	$(patsubst %,tests/contract/test_%.py, \
		extension hidden_values input plots promises saving weightless_classes)
# These compare with answers that older versions of scikit-learn and SciPy did not give.
NEEDS_NEW_PEERS := agreement_with_scikit_learn or a_covariance_estimator or scipy_reads_the_same

.PHONY: demo test lint test-install test-oldest bench paper

demo: .venv/built
	$(BIN)/python examples/cancer_csv.py > .venv/cancer.csv
	$(BIN)/quadrica fit ellipsoid-classifier-cv .venv/cancer.csv --target diagnosis
	$(BIN)/quadrica compare .venv/cancer.csv --target diagnosis

test: .venv/plugins .venv/group-test
	cargo test --locked
	cargo test --locked --all-features
	$(BIN)/python -m pytest

lint: .venv/built .venv/group-test .venv/group-lint
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# From the sdist into a new environment. Cargo reuses what .venv/built compiled from the same files.
test-install: .venv/built
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/maturin sdist --out "$$folder" && \
	$(PYTHON) -m venv --without-pip "$$folder/env" && \
	CARGO_TARGET_DIR="$${CARGO_TARGET_DIR:-$(CURDIR)/target}" \
	$(BIN)/python -m pip --python "$$folder/env" install --quiet --no-compile --no-cache-dir \
		"$$(echo "$$folder"/*.tar.gz)[plot]" && \
	"$$folder/env/bin/python" .ci/smoke.py

# With the lowest version that pyproject.toml allows of each dependency, extras included. Old
# libraries make deprecated calls to the new ones that they depend on, which is no fault of ours.
test-oldest: $(OLDEST)/ready
	$(OLDEST)/bin/python -m pytest -W ignore::DeprecationWarning $(OLDEST_TESTS) \
		-k "not ($(NEEDS_NEW_PEERS))"

# ONLY names families, or the group headline or width. MATCH picks rows by words. MARKDOWN is a file
# to write the table to. ONLY_OURS=1 skips the peers and the checks.
bench: .venv/built .venv/group-bench
	$(BIN)/python -m benchmarks $(ONLY) $(if $(MATCH),--match "$(MATCH)") \
		$(if $(MARKDOWN),--markdown "$(MARKDOWN)") $(if $(ONLY_OURS),--only-ours)

paper: .venv/plugins
	$(BIN)/python -m benchmarks.paper

.venv/ready:
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1' 'maturin>=1.10,<2'
	touch $@

.venv/built: .venv/ready $(SOURCES)
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop
	touch $@

.venv/plugins: .venv/built $(shell find plugins -name '*.rs' -o -name '*.toml')
	$(PIP) --no-deps --editable plugins/quadrica-svm --editable plugins/quadrica-pca
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop -m plugins/quadrica-taguchi/Cargo.toml
	touch $@

# Quadrica and its plugins are not built again: their editable installs in .venv are copied.
$(OLDEST)/ready: .venv/plugins .venv/group-oldest
	$(PYTHON) -m venv --clear --without-pip $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --only-binary :all: \
		--resolution lowest-direct --all-extras --requirements pyproject.toml 'pytest>=8.3'
	cp -R .venv/lib/*/site-packages/quadrica* $(OLDEST)/lib/*/site-packages
	touch $@

.venv/group-%: .venv/ready pyproject.toml
	$(PIP) --group $*
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: collection execution-environment check-roles demo test lint docs public chart benchmark campaign campaign-simulated campaign-lab fuzz check-install check-sleep

demo: $(VENV)/.installed
	$(BIN)/clues demo

# Most tests wait on daemons rather than compute, so there are more workers than a small machine has cores.
test: $(VENV)/.installed-dev
	tests/lab/install-packages.sh
	$(BIN)/pytest --numprocesses=5 --dist=worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/ansible-lint --offline

docs: $(VENV)/.installed
	$(BIN)/python -m clues_engine.site.reference > docs/settings.md

public: $(VENV)/.installed-dev
	CLUES_LIST_NEW_NAMES=1 $(BIN)/pytest --quiet tests/public/test_names.py

chart: $(VENV)/.installed
	$(BIN)/python docs/chart.py

benchmark: $(VENV)/.installed-dev
	tests/lab/install-packages.sh
	$(BIN)/pip install --quiet --editable '.[benchmarks]'
	$(BIN)/python benchmarks/planning.py
	$(BIN)/python benchmarks/connectors.py
	$(BIN)/python benchmarks/bmc.py
	$(BIN)/python benchmarks/latency.py
	$(BIN)/python benchmarks/replay.py
	$(BIN)/python benchmarks/report.py
	$(BIN)/python benchmarks/forecast.py
	$(BIN)/python benchmarks/checkpoint_plan.py
	$(BIN)/python benchmarks/release.py
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/graphs.py
	$(BIN)/python benchmarks/graphs_on_finds.py
	$(BIN)/python benchmarks/advice.py
	$(BIN)/python benchmarks/energy.py

campaign-simulated: $(VENV)/.installed-dev
	CLUES_CAMPAIGN_PASSES=100000 $(BIN)/pytest -s tests/campaign/test_simulated.py

campaign-lab: $(VENV)/.installed-dev
	tests/lab/install-packages.sh
	CLUES_SLOW=1 CLUES_CAMPAIGN_FAULTS=224 $(BIN)/pytest -s tests/campaign/test_lab_passes.py tests/campaign/test_lab_releases.py

FUZZ_SECONDS ?= 10
fuzz: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --editable '.[fuzz]'
	$(BIN)/python -m tests.fuzz.run $(FUZZ_SECONDS) $(ARGS)

campaign: campaign-simulated campaign-lab
	tests/lab/install-packages.sh
	CLUES_FAULT_SEEDS=100 $(BIN)/pytest --numprocesses=2 tests/integration/test_random_faults.py
	CLUES_DIFFERENTIAL_JOBS=500 $(BIN)/pytest tests/lab/test_differential.py
	tests/lab/install-htcondor.sh
	CLUES_SLOW=1 $(BIN)/pytest --numprocesses=2 -m slow --ignore=tests/lab/test_roles.py --ignore=tests/integration/test_automation.py

check-install: $(VENV)/.installed-dev
	CLUES_SLOW=1 CLUES_FRESH_INSTALL=1 $(BIN)/pytest tests/integration/test_install.py

check-roles: $(VENV)/.installed-site
	tests/lab/install-packages.sh
	tests/lab/unpack.sh logrotate logrotate
	CLUES_SLOW=1 $(BIN)/pytest --numprocesses=2 tests/lab/test_roles.py tests/integration/test_automation.py

collection: $(VENV)/.installed
	$(BIN)/ansible-galaxy collection build --force --output-path dist collections/ansible_collections/clues/energy

execution-environment: $(VENV)/.installed-site
	rm -rf dist/clues_engine-*.whl dist/context
	$(BIN)/hatchling build --target wheel
	$(BIN)/ansible-builder create --file automation/execution-environment.yml --context dist/context

check-sleep: $(VENV)/.installed-dev
	tests/guest/install-packages.sh
	CLUES_GUEST=1 $(BIN)/pytest --verbose $(or $(ARGS),tests/guest)

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("CLUES needs Python 3.11 or newer: make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
	    echo "This Python cannot make a virtual environment without the package python3-venv."; \
	    [ "$$(id -u)" = 0 ] && echo "Installing it." && apt-get update --quiet && apt-get install --quiet --yes python3-venv; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-site: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --editable '.[site-checks]'
	@touch $@

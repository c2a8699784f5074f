PYTHON ?= python3
VENV := .venv
BASE := $(VENV)/.installed-base
EVERYTHING := $(VENV)/.installed

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export DVC_NO_ANALYTICS ?= 1

PIP := $(VENV)/bin/pip install --quiet --constraint constraints.txt
UV := $(VENV)/bin/uv pip install --quiet --constraint constraints.txt --python $(VENV)/bin/python --compile-bytecode
# uv is several times faster, but does not read pip's settings. Where only those lead to an index, pip does the work.
install_editable = $(UV) --editable "$(1)" || $(PIP) --editable "$(1)"

.PHONY: run test test-newest-gymnasium lint bench install

run: $(BASE)
	$(VENV)/bin/dvc repro

# The tests start many processes. Under PYTHONDONTWRITEBYTECODE, each would compile the source anew.
test: $(EVERYTHING)
	$(VENV)/bin/python -m compileall -q pipeline maskwright stages
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
	@command -v "$${JAVA_HOME:+$$JAVA_HOME/bin/}java" >/dev/null || \
		echo "Skipped the tests that play ScienceWorld: install Java 11 or later (on Debian: apt-get install default-jre-headless)."

# NetHack pins the Gymnasium in .venv, so the newest goes in a folder of its own, first on the path.
NEWEST_GYMNASIUM := $(CURDIR)/$(VENV)/newest-gymnasium
GYMNASIUM_TESTS := $(addprefix tests/external/test_,$(addsuffix .py,batches spaces mask_sources old_api pettingzoo protocol)) \
	tests/checks/test_hidden_moves.py tests/evaluation/test_repeats.py tests/city/test_views.py

test-newest-gymnasium: $(EVERYTHING)
	rm -rf "$(NEWEST_GYMNASIUM)"
	$(VENV)/bin/pip install --quiet --no-deps --target "$(NEWEST_GYMNASIUM)" gymnasium
	PYTHONPATH="$(NEWEST_GYMNASIUM)" $(VENV)/bin/python -c "import gymnasium; print('Gymnasium', gymnasium.__version__)"
	PYTHONPATH="$(NEWEST_GYMNASIUM)" OMP_NUM_THREADS=1 $(VENV)/bin/pytest -q $(GYMNASIUM_TESTS)

lint: $(EVERYTHING)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

bench: $(EVERYTHING)
	$(VENV)/bin/python -m benchmarks

install: $(EVERYTHING)

# pip fetches torch, so that its settings choose the build: for a CPU, or for some version of CUDA.
$(BASE): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --no-deps torch uv
	$(call install_editable,.)
	touch $@

$(EVERYTHING): $(BASE)
	$(call install_editable,.[dev])
	touch $@

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
BENCHMARKS := preparation graphs neighbours labelling models epochs textgcn bert bertgcn dyngraph \
	embedding fast_prediction class_counts commands gpu gpu_workflow

.PHONY: demo test test-online test-slurm bench docs lint format

demo: .venv/installed
	$(BIN)/snakemake --cores 2 --configfile config/demo.yaml --quiet rules host
	@cat results/demo/tables/supervised.md
	@echo; echo "Report: results/demo/report.html"

test: lint
	$(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile

test-online: .venv/installed
	$(BIN)/pytest tests/online

test-slurm: demo
	$(BIN)/pytest tests/slurm/test_cluster.py

bench: .venv/installed
	for name in $(BENCHMARKS); do \
		echo "== $$name"; \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

docs: .venv/installed
	$(BIN)/python -m scripts.generate_reference

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile workflow/rules

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) -c '' || { echo "Install Python $$(cat .python-version), or name it: make PYTHON=/path/to/python"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

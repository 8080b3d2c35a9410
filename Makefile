PYTHON ?= python3
export TORCH ?= torch==2.13.0

.PHONY: demo test lint wheel extras

# The base install alone: no PyTorch.
demo: .venv-demo/installed
	@while IFS= read -r question; do \
		printf '\n%s\n' "$$question"; \
		.venv-demo/bin/spanread ask "$$question" examples/voyager.md || exit; \
	done < examples/questions.txt
	@printf '\nLearning five fields from eight filled rows, and filling three more.\n'
	@rm -rf runs/demo
	@.venv-demo/bin/spanread train examples/leases/grid.csv --questions examples/leases/fields.csv \
		-o runs/demo/leases
	@.venv-demo/bin/spanread predict examples/leases/new --model runs/demo/leases --grid \
		-o runs/demo/new.csv
	@cat runs/demo/new.csv

test: .venv/installed
	.venv/bin/pytest

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The built package in clean environments: the base install and the small extras; the large ones.
wheel: .venv/installed
	.venv/bin/pytest tests/installed/check_wheel.py -k "not large"

extras: .venv/installed
	.venv/bin/pytest tests/installed/check_wheel.py -k large

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(TORCH) --editable ".[dev]"
	touch $@

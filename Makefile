PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test lint install gpu-check

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/wilt audit invented-actions --target hf/HuggingFaceTB/SmolLM2-360M-Instruct \
		--config examples/bike-shop.yaml --out runs/demo

test: .venv/.dev
	$(BIN)/pytest -n 2

# Needs an NVIDIA GPU with 40 GB, and downloads no model.
gpu-check: .venv/.bench
	WILT_TEST_DEVICE=cuda $(BIN)/pytest tests/test_engine.py
	$(BIN)/python benchmarks/speed.py --device cuda --shape llama-3.2-3b
	$(BIN)/python benchmarks/speed.py --device cuda --shape qwen3.5-4b

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/.bench: .venv/.dev
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[bench]"
	touch $@

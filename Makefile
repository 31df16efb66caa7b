# `make run` and `make test` set up all that they need. ARGS is passed on to benchkit or pytest.
PYTHON ?= python3
EXTRAS := torch,onnx,report,parquet,cluster
CUDA ?= cuda13
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
# Mesa from `make mesa`, if it is there.
WITH := sh scripts/with-mesa.sh

.PHONY: run test lint bench adapter mesa

run: adapter
	$(WITH) $(BIN)/benchkit run --backend wgpu $(ARGS)

test: adapter .venv/dev
	$(WITH) $(BIN)/python -m pytest -n 2 --dist loadfile --benchmark-disable --durations 15 $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: adapter .venv/dev
	$(WITH) $(BIN)/python -m pytest -s tests/benchmarks $(ARGS)

adapter: .venv/base
	@$(WITH) $(BIN)/benchkit doctor --backend wgpu >/dev/null 2>&1 || sh scripts/install-mesa.sh

# A recent Mesa on Vulkan, inside the checkout: it has shader-f16 and subgroups, and ONNX Runtime accepts it.
mesa: .mesa
.mesa:
	micromamba create --yes --quiet --prefix ./.mesa --channel conda-forge mesa-lavapipe libvulkan-loader

.venv/base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) torch==2.13.0
	$(INSTALL) -e '.[dev,$(EXTRAS)]' $(if $(filter Linux,$(shell uname)),triton==3.7.1 '-e.[$(CUDA)]')
	touch $@

PYTHON ?= python3
BIN := .venv/bin
CORE := .venv/.core
READY := .venv/.ready
REGION := dual-bilinear eta=0.02 beta_theta=-1:1:201 beta_phi=-1:1:201 beta_psi=0

.PHONY: demo torch test slow lint wheel lowest bench bench-gpu paper published docs gallery lock

demo: $(CORE)
	mkdir -p demo
	$(BIN)/triadyn derive dual-bilinear
	$(BIN)/triadyn derive dual-bilinear -o demo/eq12.tex -o demo/eq12.html
	$(BIN)/triadyn map $(REGION) --check -o demo/region.png -o demo/region.csv

test: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

slow: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

# It is large and optional, so it is not in the lock file. Its tests are skipped without it.
torch: $(READY)
	$(BIN)/python -m pip install -q torch==2.13.0

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The main job from a wheel that was built from the sdist, outside the checkout and without the development tools.
wheel: $(READY)
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/uv build -q --out-dir "$$work"; \
	$(BIN)/uv venv -q --python $(BIN)/python "$$work/venv"; \
	$(BIN)/uv pip install -q --python "$$work/venv" -c requirements.lock "$$work"/*.whl; \
	cd "$$work"; venv/bin/triadyn map $(REGION) --check -o region.png -o region.csv

# The tests with the lowest version that we declare of each dependency.
lowest: $(READY)
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/uv venv -q --python $(BIN)/python "$$work"; \
	$(BIN)/uv pip install -q --python "$$work" --resolution lowest-direct ".[gan,dask]" --reinstall-package triadyn \
		"pytest>=8" "pytest-xdist>=3.6" "hypothesis>=6.100" "optax>=0.2.4" "nashpy>=0.0.41"; \
	"$$work"/bin/pytest -q -n auto -o filterwarnings=default

bench: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python -c requirements.lock --group bench
	for script in features maps drawn equilibria sweeps attractors noise matrices own_games large_jobs gans pnm; do $(BIN)/python benchmarks/$$script.py || exit; done

# It needs a Python that has CuPy and JAX for the GPU, which are too large and too particular for the lock file.
bench-gpu:
	$(PYTHON) benchmarks/gpu.py

paper: $(READY)
	$(BIN)/triadyn paper --gans -o reports/paper
	rm reports/paper/index.html reports/paper/gans.html reports/paper/pnm.html

published: $(READY)
	$(BIN)/python reports/published/table.py

docs: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python -c requirements.lock --group docs
	$(BIN)/python docs/build.py site

gallery: $(READY)
	$(BIN)/python docs/build.py gallery

lock: $(BIN)/uv
	$(BIN)/uv pip compile -q pyproject.toml --extra gan --extra dask --group dev --prerelease disallow --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv

# Without the extras, since JAX has no wheel for some machines.
$(CORE): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c requirements.lock -e .
	touch $@

$(READY): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

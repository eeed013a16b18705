# Every output lands in .venv, build, dist, kcpp/engine/_native, embd_res/ui and kcpp_ui/node_modules.
# CUDA=1, HIP=1 or VULKAN=1 adds a GPU backend, and =0 leaves it out; docs/install.md has the rest.
PYTHON ?= python3
MODEL ?= $$(python -c 'from kcpp.models import STARTER_MODEL; print(STARTER_MODEL)')
BINARY ?= dist/kcpp
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

LLAMA := build/llama.cpp
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_INSTALL_MESSAGE=NEVER -DKCPP_UNITY=ON \
	"-DKCPP_LLAMA_PREFIX=$(CURDIR)/$(LLAMA)/prefix" "-DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python"
# With a file for other machines as the goal, the switches are for that file, and not for the checkout's own build.
LLAMA_SWITCHES := $(if $(filter binary wheel bench-binary,$(MAKECMDGOALS)),CUDA= HIP= VULKAN=)
CPP_FILES := expose.h gpttype_adapter.cpp llama.cpp/cpu_hook/hook.h llama.cpp/amx_barriers.h $(shell find llama.cpp/template_hook adapter bench/native release tests/native tests/fuzz -name '*.cpp' -o -name '*.h')
UI_FILES := $(shell find kcpp_ui/src kcpp_ui/scripts) kcpp_ui/index.html kcpp_ui/tsconfig.json embd_res/icon.svg

# tests/conftest.py says why threads must not spin for long.
define run_native_tests
GOMP_SPINCOUNT=1000 $(1)/kernel_tests
GOMP_SPINCOUNT=1000 $(1)/kcpp_tests '--test-suite-exclude=real*'
endef

.PHONY: all run test test-native test-python lint format docs bench bench-sampling bench-kernels check-kernels bench-cache bench-drafting bench-serving bench-embeddings bench-app fuzz-api clean help tools llama adapter test-programs
.PHONY: soak fuzz fuzzer simulate test-threads kill-trial pins bench-limits bench-recovery
.PHONY: test-conversions binary wheel portable release-check bench-binary bench-library
.PHONY: test-inputs test-models test-tree sanitized-programs test-plain test-sanitized lint-python lint-app lint-cpp
.DELETE_ON_ERROR:

# Ninja and pytest use every core by themselves, but the downloads and most checks do not. So `make test` runs its
# steps side by side, and prints each one's output when it ends.
TOGETHER := --no-print-directory --jobs --keep-going $(if $(filter output-sync,$(.FEATURES)),--output-sync) TOGETHER_NOW=1
ifndef TOGETHER_NOW
.NOTPARALLEL:
else
# One pip at a time in .venv, and one CMake at a time in a tree.
.venv/.group-lint: | .venv/.group-test
adapter: | test-tree
# pytest would crawl beside pip. clang-tidy gives way to everything, and takes what time is left over.
test-python: | .venv/.group-lint
NICE := nice -n 19
endif

all: adapter embd_res/ui/index.html ## Build everything, and install it into .venv

run: all ## Build, fetch the starter model and open its chat; MODEL=... and ARGS=... change that
	@exec kcpp --model "$(MODEL)" --launch $(ARGS)

binary: all portable .venv/.group-binary ## Write dist/kcpp, one file for any CPU; VULKAN=1 and the like add GPUs
	python -m release.binary $(LLAMA)/portable "$(BINARY)"

wheel: all portable ## Write a wheel for any CPU to dist/; GPUs as for `make binary`
	python -m pip wheel --quiet --no-deps --wheel-dir dist "-Ccmake.define.KCPP_SHIPPED_PREFIX=$(CURDIR)/$(LLAMA)/portable" .

release-check: all .venv/.group-test ## Run the slow trials of installs, CPUs, MinGW and Vulkan; ARGS="-k mingw" runs one
	KCPP_RELEASE_CHECK=1 pytest --timeout=0 -v tests/release/trials $(ARGS)

test: ## Run every check
	@$(MAKE) $(TOGETHER) lint test-native test-python

test-inputs: ## Fetch all that the checks need, and build llama.cpp
	@$(MAKE) $(TOGETHER) llama test-models .venv/.group-lint embd_res/ui/index.html

test-native: test-plain test-sanitized ## Run the C++ tests, plain and under the sanitizers

test-plain: test-programs
	$(call run_native_tests,build/adapter)

test-sanitized: sanitized-programs
	$(call run_native_tests,build/sanitized)

test-python: all test-programs sanitized-programs .venv/.group-test ## Run pytest, a file at a time on each core; ARGS=... is passed on
	pytest --numprocesses=$(JOBS) --maxprocesses=8 --durations=15 $(ARGS)

lint: lint-python lint-app lint-cpp ## Run the linters and type checkers

lint-python: .venv/.group-lint .venv/.group-test
	ruff check
	ruff format --check
	mypy
	lint-imports --no-cache --no-logo

lint-app: kcpp_ui/node_modules/.package-lock.json
	npm --prefix kcpp_ui run --silent check

lint-cpp: .venv/.group-lint test-tree
	@echo clang-format; clang-format --dry-run --Werror $(CPP_FILES)
	$(NICE) python -m scripts.tidy build/adapter

format: .venv/.group-lint ## Format the Python and C++ sources
	ruff check --fix-only
	ruff format
	@echo clang-format; clang-format -i $(CPP_FILES)

docs: .venv/.group-lint ## Rewrite the library's keywords and the tables in docs/, which come from the settings' declarations
	python -m scripts.library_options
	ruff format -q kcpp/_library/options.py
	python -m scripts.reference_tables

test-conversions: all test-programs .venv/.group-test ## Convert GPT-2 and Pythia, and compare them with transformers; downloads 700 MB
	pytest -s tests/otherarch/real_trials.py

soak: all test-programs .venv/.group-test ## Keep two servers busy with 32 clients each for 30 minutes; ARGS="--minutes 5" is shorter
	python -m tests.soak $(ARGS)

kill-trial: all test-programs .venv/.group-test ## Kill the server at 200 random moments while it saves
	KCPP_TEST_KILLS=200 pytest --timeout=0 -s tests/faults/test_kills.py

simulate: test-programs ## Play 3,000 random schedules with failures on the scripted runner
	KCPP_TEST_SEEDS=3000 build/adapter/kcpp_tests --test-suite=simulation

test-threads: llama ## Run the C++ tests under the thread sanitizer
	@$(CONFIGURE) -B build/threads -DCMAKE_BUILD_TYPE= -DKCPP_TESTS=ON -DKCPP_SANITIZERS=thread
	@cmake --build build/threads --target kcpp_tests kernel_tests
	$(call run_native_tests,build/threads)

fuzz: all fuzzer .venv/.group-test .venv/.group-fuzz ## Fuzz each of our parsers for five minutes; needs Clang. ARGS="cards --seconds 60" is less
	python -m tests.fuzz $(ARGS)

fuzzer: llama
	@CXX=clang++ $(CONFIGURE) -B build/fuzz -DCMAKE_BUILD_TYPE= -DKCPP_TESTS=ON -DKCPP_FUZZ=ON -DKCPP_SANITIZERS=address,undefined
	@cmake --build build/fuzz --target fuzzer

pins: all test-programs .venv/.group-test ## Add new flags, routes, fields and Python names to what the tests hold every later version to
	python -m tests.promises
	python -m tests.library.surface

fuzz-api: all test-programs .venv/.group-test ## Send every route 200 made-up requests, with a new seed; it takes minutes
	KCPP_FUZZ_EXAMPLES=200 pytest --timeout=0 tests/server/test_api_docs.py -k schemathesis

bench-app: all .venv/.group-test ## Measure the browser app's size and speed, and rewrite that part of docs/performance.md
	python -m bench.app $(ARGS)

bench-serving: all ## Measure a busy server beside llama-server, and rewrite that part of docs/performance.md
	python llama.cpp/build.py $(LLAMA) --target llama-server
	python -m bench.serving $(ARGS)

bench-embeddings: all ## Measure embeddings and reranking beside llama-server, and rewrite that part of docs/performance.md
	python llama.cpp/build.py $(LLAMA) --target llama-server
	python -m bench.embeddings $(ARGS)

bench-sampling: all ## Measure what samplers, bans and schemas cost, and rewrite that part of docs/performance.md
	@cmake --build build/adapter --target sampler_speed
	python -m bench.sampling $(ARGS)

bench-drafting: all ## Measure kcpp with drafts against kcpp without, and rewrite that part of docs/performance.md
	@cmake --build build/adapter --target quantize
	python -m bench.drafting $(ARGS)

bench-cache: all ## Measure the drift of approximate reuse and the planner's speed, and rewrite that part of docs/performance.md
	@cmake --build build/adapter --target cache_drift planner_speed
	python -m bench.cache $(ARGS)

bench-kernels: all .venv/.group-bench ## Measure the CPU kernels against llama.cpp's, and rewrite that part of docs/performance.md
	python llama.cpp/build.py $(LLAMA) --avx2-module
	@cmake --build build/adapter --target model_speed shape_speed quantize
	python -m bench.kernels.speed $(ARGS)

check-kernels: all .venv/.group-bench ## Check the kernels' perplexity, divergence, memory and load time against llama.cpp's
	@cmake --build build/adapter --target model_logits quantize
	python -m bench.kernels.quality $(ARGS)

bench-recovery: all ## Measure how soon the model is back after a crash, and rewrite that part of docs/reliability.md
	python -m bench.recovery $(ARGS)

bench-limits: all ## Measure the time and memory of large inputs, and rewrite that part of docs/limits.md
	python -m bench.limits $(ARGS)

bench-library: all ## Measure the Python library against the engine alone, and rewrite that part of docs/performance.md
	python -m bench.library $(ARGS)

bench-binary: binary ## Measure dist/kcpp's size, start and speed, and rewrite that part of docs/performance.md
	python -m bench.binary $(ARGS)

bench: all .venv/.group-bench ## Measure kcpp against llama-server and rewrite docs/performance.md; ARGS=... is passed on
	python llama.cpp/build.py $(LLAMA) --target llama-server
	python -m bench $(ARGS)

clean: ## Remove everything that was built; downloaded models stay
	rm -rf .venv build dist kcpp/engine/_native embd_res/ui kcpp_ui/node_modules

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

tools:
	@PYTHON="$(PYTHON)" CXX="$(CXX)" sh scripts/check_tools.sh

.venv/.installed: pyproject.toml | tools
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet 'pip>=25.1'
	.venv/bin/python -m pip install --quiet --editable . --group build
	@touch $@

# Little of PyTorch and transformers is ever imported, so Python compiles them as it goes.
.venv/.group-%: .venv/.installed
	.venv/bin/python -m pip install --quiet --no-compile --group $*
	@touch $@

llama: .venv/.installed
	@$(LLAMA_SWITCHES) python llama.cpp/build.py $(LLAMA)

portable: llama
	@PORTABLE=1 python llama.cpp/build.py $(LLAMA) --prefix $(LLAMA)/portable

adapter: llama
	@test -f build/adapter/build.ninja || $(CONFIGURE) -B build/adapter -DCMAKE_BUILD_TYPE=Release
	@cmake --build build/adapter --target kcpp declarations
	@cmake --install build/adapter --prefix . >/dev/null

test-tree: llama
	@$(CONFIGURE) -B build/adapter -DCMAKE_BUILD_TYPE=Release -DKCPP_TESTS=ON
	@cmake --build build/adapter --target unicode_tables

test-programs: test-tree adapter
	@cmake --build build/adapter

sanitized-programs: llama
	@$(CONFIGURE) -B build/sanitized -DCMAKE_BUILD_TYPE= -DKCPP_TESTS=ON -DKCPP_SANITIZERS=address,undefined
	@cmake --build build/sanitized --target kcpp_tests kernel_tests

test-models: .venv/.group-test
	python -m tests.support.real_models

kcpp_ui/node_modules/.package-lock.json: kcpp_ui/package.json kcpp_ui/package-lock.json | tools
	npm --prefix kcpp_ui ci --no-audit --no-fund --loglevel=error
	@touch $@

embd_res/ui/index.html: kcpp_ui/node_modules/.package-lock.json $(UI_FILES)
	npm --prefix kcpp_ui run --silent build

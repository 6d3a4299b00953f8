# make test            run the tests; TESTS=tests/opt picks some
# make test-compiled   the same, against a build that mypyc has compiled
# make test-arm64      run the JIT's tests in Debian's arm64 Python, under QEMU
# make test-windows    run the Windows target against mingw-w64, and the Python API in Python for Windows, under Wine; needs micromamba
# make test-windows-slice   a minute's worth of the latter
# make test-pythons    run the tests of the Python API on 3.12 to 3.14 and free-threaded 3.14, from conda-forge; needs micromamba
# make wheel           build the compiled wheel in dist/, check it with auditwheel, and try it outside the checkout
# make lint            check style, types and the direction of imports
# make benchmark       compare with clang -O2; PROGRAMS="lua lz4" picks some
# make benchmark-passes   what each optional pass is worth; PROGRAMS picks some
# make benchmark-kernels   compare loops and nests with clang -O3 and Polly; PROGRAMS=nests picks a set
# make benchmark-native   compare lowtide.native with Numba; PROGRAMS="sieve softmax" picks some
# make benchmark-numba   compare with LLVM on Numba's unoptimised IR; PROGRAMS picks some
# make benchmark-haskell   compare lowtide-ghc with ghc -O2 on alex, happy, hscolour and cpphs; PROGRAMS picks some
# make benchmark-runtime   compare STG programs with the same in Haskell, under ghc -O2
# make benchmark-chez   compare the Scheme in examples/ with Chez Scheme; PROGRAMS picks some
# make chart           draw the chart in docs/performance.md from its table
# make fuzz            fuzz each reader for four minutes; READERS=cmm and FUZZ_SECONDS=60 change that

PYTHON ?= python3
OTHER_PYTHONS ?= python=3.12 python=3.13 python=3.14 python-freethreading=3.14
READERS ?= llvm cmm stg
FUZZ_SECONDS ?= 240
VENV := .venv
COMPILED := $(VENV)/compiled
# Two folders down, or that Python would find the environment's pyvenv.cfg and use its packages.
ARM64 := $(VENV)/emulated/arm64
BIN := $(VENV)/bin
WINDOWS := $(VENV)/windows
INSTALLED := $(VENV)/installed

TEST_PACKAGES := autoconf binutils ccache chromium clang-14 clang-19 clang-22 cmake g++ g++-aarch64-linux-gnu g++-sparc64-linux-gnu \
	distcc gdb gdb-multiarch ghc git graphviz libomp-19-dev libstb-dev lld-19 llvm-19 ninja-build python3 qemu-user \
	$(if $(shell command -v rustc),,rustc) $(if $(shell command -v cargo),,cargo)
WINDOWS_PACKAGES := clang-19 g++-mingw-w64-x86-64-win32 gcc-mingw-w64-x86-64-win32 lld-19 llvm-19
BENCHMARK_PACKAGES := binutils clang-19 dpkg-dev duktape-dev g++ libstb-dev nlohmann-json3-dev tcl time valgrind
KERNEL_BENCHMARK_PACKAGES := clang-19 clang-22 gcc time
RUNTIME_BENCHMARK_PACKAGES := gcc ghc time
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Without cached bytecode, each start of the command takes three times as long.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: test test-compiled test-arm64 test-windows test-windows-slice test-pythons wheel lint benchmark benchmark-passes benchmark-kernels benchmark-native benchmark-numba benchmark-rust benchmark-haskell benchmark-runtime benchmark-chez chart fuzz clean

test: $(INSTALLED)
	@$(call install_missing,$(TEST_PACKAGES))
	$(BIN)/python -m pytest -n auto $(TESTS)

test-compiled: wheel
	@$(call install_missing,$(TEST_PACKAGES))
	$(COMPILED)/bin/pip install --quiet --disable-pip-version-check "$$(echo dist/*.whl)[test]"
	PATH="$(CURDIR)/$(COMPILED)/bin:$$PATH" $(COMPILED)/bin/python -m pytest -n auto $(TESTS)

test-arm64: $(INSTALLED)
	@$(call install_missing,$(TEST_PACKAGES))
	[ -x $(ARM64)/python ] || sh tests/jit/fetch_arm64_python.sh $(ARM64)
	$(ARM64)/python -m pytest $(or $(TESTS),tests/jit)

test-windows: $(WINDOWS)/python
	@$(call install_missing,$(WINDOWS_PACKAGES))
	$(WINDOWS)/with $(BIN)/python -m pytest -n auto tests/windows/test_target.py
	$(WINDOWS)/python -m pytest $(or $(TESTS),tests/jit tests/builder tests/test_pages.py tests/test_any_host.py)

test-windows-slice: $(WINDOWS)/python
	$(WINDOWS)/python -m pytest -q tests/test_any_host.py::test_one_of_each tests/jit/test_support_routines.py

$(WINDOWS)/python: tests/windows/fetch_python.sh | $(INSTALLED)
	@$(call install_missing,wine wine64)
	rm -rf $(WINDOWS)
	sh tests/windows/fetch_python.sh $(WINDOWS)

test-pythons:
	@$(call install_missing,$(TEST_PACKAGES))
	set -e; for package in $(OTHER_PYTHONS); do home=$(CURDIR)/$(VENV)/$$(echo $$package | tr = -); \
		[ -d $$home ] || micromamba create --quiet --yes --prefix $$home --channel conda-forge $$package pip; \
		$$home/bin/python -m pip install --quiet --editable . numpy pyelftools pytest pytest-xdist; \
		PATH="$$home/bin:$$PATH" $$home/bin/python -m pytest -n auto $(or $(TESTS),tests/jit tests/builder); done

wheel: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check auditwheel patchelf
	rm -rf build dist
	LOWTIDE_MYPYC=1 $(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir build/wheel .
	$(BIN)/auditwheel repair --strip --wheel-dir dist build/wheel/*.whl
	$(PYTHON) -m venv --clear $(COMPILED)
	$(COMPILED)/bin/pip install --quiet --disable-pip-version-check dist/*.whl
	$(COMPILED)/bin/python -I scripts/try_wheel.py

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	@$(call install_missing,$(BENCHMARK_PACKAGES))
	$(BIN)/python -m benchmarks $(PROGRAMS)

benchmark-passes: $(INSTALLED)
	@$(call install_missing,$(BENCHMARK_PACKAGES))
	$(BIN)/python -m benchmarks.passes $(PROGRAMS)

benchmark-kernels: $(INSTALLED)
	@$(call install_missing,$(KERNEL_BENCHMARK_PACKAGES))
	$(BIN)/python -m benchmarks.kernels $(PROGRAMS)

benchmark-native: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.native $(PROGRAMS)

benchmark-numba: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.numba_ir $(PROGRAMS)

benchmark-rust: $(INSTALLED)
	@$(call install_missing,time $(if $(shell command -v rustc),,rustc))
	$(BIN)/python -m benchmarks.rust $(PROGRAMS)

benchmark-haskell: $(INSTALLED)
	@$(call install_missing,dpkg-dev $(RUNTIME_BENCHMARK_PACKAGES))
	$(BIN)/python -m benchmarks.haskell $(PROGRAMS)

benchmark-runtime: $(INSTALLED)
	@$(call install_missing,$(RUNTIME_BENCHMARK_PACKAGES))
	$(BIN)/python -m benchmarks.runtime $(PROGRAMS)

benchmark-chez: $(INSTALLED)
	@$(call install_missing,chezscheme gcc time)
	$(BIN)/python -m benchmarks.chez $(PROGRAMS)

chart: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[chart]'
	$(BIN)/python -m benchmarks.chart

fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	for reader in $(READERS); do $(BIN)/python -m tests.fuzz $$reader --seconds $(FUZZ_SECONDS) || exit; done

clean:
	rm -rf $(VENV) build dist src/*.egg-info

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call install_missing,python3-venv); }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	touch $@

define install_missing
if command -v dpkg-query >/dev/null; then \
	missing=$$(for package in $(1); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $$missing; }; \
else \
	echo "This is not Debian, so install the equivalents of these yourself: $(1)"; \
fi
endef

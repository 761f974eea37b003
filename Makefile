# A thin front for Meson and scripts/. CONTRIBUTING.md explains each target.

BUILD ?= build
PREFIX ?= /usr/local
DESTDIR ?=
# Packagers, and users of a compiler newer than ours, can say WERROR=false.
WERROR ?= true
MESON_FLAGS ?=
# Which of the stages in scripts/test.py to run; by default all.
STAGES ?=
BENCH_FLAGS ?=
PYTHON := /usr/bin/python3

export PYTHONDONTWRITEBYTECODE := 1

.PHONY: all configure demo test test-full coverage lint format bench install uninstall deb wheel clean
.NOTPARALLEL:

all: configure
	@ninja -C "$(BUILD)"

configure:
	@scripts/need --check
	@scripts/configure "$(BUILD)" -Dwerror=$(WERROR) $(MESON_FLAGS)

demo:
	@scripts/need build run
	@$(MAKE) --no-print-directory all
	@PATH="$(abspath $(BUILD)):$$PATH" HUTCH="$(abspath $(BUILD))/hutch" examples/csv-analysis/run.sh

test test-full:
	@scripts/need build run tiers unit test $(if $(filter test-full,$@),full) \
		$(filter vm kubernetes,$(or $(STAGES),vm kubernetes))
	@$(PYTHON) scripts/test.py --build "$(BUILD)" $(if $(filter test-full,$@),--full) $(STAGES)

coverage:
	@scripts/need build run tiers unit test coverage
	@$(MAKE) --no-print-directory all
	@scripts/coverage "$(BUILD)"

lint:
	@scripts/need build unit lint
	@$(MAKE) --no-print-directory configure
	@scripts/lint "$(BUILD)"

format:
	@scripts/need lint
	@scripts/lint --format

bench:
	@scripts/need build run tiers bench kubernetes
	@$(MAKE) --no-print-directory all
	@$(PYTHON) bench/main.py --build "$(BUILD)" $(BENCH_FLAGS)

install: all
	@packaging/install "$(BUILD)" "$(DESTDIR)$(PREFIX)"

uninstall:
	@packaging/install --remove "$(DESTDIR)$(PREFIX)"

deb:
	@scripts/need build deb
	@$(MAKE) --no-print-directory all
	@packaging/deb "$(BUILD)" "$(BUILD)"

wheel:
	@scripts/need wheel
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir "$(BUILD)" ./sdk/python
	@ls "$(BUILD)"/hutch_sandbox-*.whl

clean:
	@if [ -d "$(BUILD)/meson-private" ]; then rm -rf "$(BUILD)"; fi
	rm -rf .cache

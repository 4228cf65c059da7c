# Short names for the CMake commands. docs/settings.md lists what CMAKE_FLAGS may hold.
BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

MAKEFLAGS += --no-print-directory
build = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all configure run test bench soak mutations install clean
.NOTPARALLEL:

all: configure
	$(build)

configure:
	@cmake -S . -B $(BUILD) --log-level=$(if $(wildcard $(BUILD)/CMakeCache.txt),NOTICE,STATUS) $(CMAKE_FLAGS)

run: configure
	@$(build) --target example-tour example-wc
	$(BUILD)/examples/tour/tour
	$(BUILD)/examples/wc/wc --total /usr/include

test: all
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

bench soak: configure
	$(build) --target $@

mutations:
	tests/mutations/mutate.py --work $(BUILD)/mutations

# A build of its own, so that installing compiles only the libraries.
install:
	cmake -S . -B $(BUILD)/install -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$(PREFIX)" $(CMAKE_FLAGS)
	cmake --build $(BUILD)/install --parallel $(JOBS) --target install

clean:
	rm -rf $(BUILD)

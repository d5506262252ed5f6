# A thin front to the presets in CMakePresets.json. Each target installs what it lacks.

# auto, conda or distro: see toolchain/with. After changing it, `make clean`.
TOOLCHAIN ?= auto
# release, or one of the presets that CI also builds: distro, asan, tsan.
PRESET ?= release

WITH := toolchain/with $(TOOLCHAIN)
BUILD := $(if $(filter release,$(PRESET)),build,build/$(PRESET))

.PHONY: build configure test test-cpp test-wheel test-bundle wheel demo bundle docs lint format \
  fuzz check-deploy check-released check-released-server clean

build: configure
	$(WITH) cmake --build --preset $(PRESET)

configure:
	$(WITH) cmake --preset $(PRESET)

# The wheel has a build of its own, which no other preset changes.
test: test-cpp $(if $(filter release,$(PRESET)),test-wheel)
	$(WITH) scripts/test-python $(BUILD)/bin ../../tests/system
	$(WITH) scripts/test-python $(BUILD)/bin ../../tests/languages
	$(WITH) scripts/test-python $(BUILD)/bin

test-cpp: build
	$(WITH) ctest --preset $(PRESET)

test-wheel: build wheel
	$(WITH) scripts/test-python --wheel build/dist/*.whl $(BUILD)/bin
	$(WITH) scripts/test-python --wheel build/dist/*.whl $(BUILD)/bin ../../tests/system/test_tutorial.py

# The C, Fortran and Octave programs, against the archive alone.
test-bundle: bundle
	rm -rf $(BUILD)/unpacked && mkdir $(BUILD)/unpacked
	tar -C $(BUILD)/unpacked -xf $(BUILD)/reticle-bundle.tar.xz
	RETICLE_PREFIX=$(CURDIR)/$(BUILD)/unpacked/reticle \
	  $(WITH) scripts/test-python $(BUILD)/unpacked/reticle/bin ../../tests/languages

wheel:
	$(WITH) scripts/wheel

demo: configure
	$(WITH) cmake --build --preset $(PRESET) --target reticled reticle chopper
	scripts/demo $(BUILD)/bin

bundle: build
	$(WITH) scripts/bundle $(BUILD)

docs:
	toolchain/with docs scripts/docs

lint: build
	toolchain/with lint scripts/lint $(BUILD)

format:
	git ls-files -z '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 toolchain/with lint clang-format -i

# PARTS=--quick for what CI runs: see scripts/check-deploy.
check-deploy: build
	toolchain/with deploy scripts/check-deploy $(BUILD)/bin $(PARTS)

# Released clients against today's node, and today's clients against a released node.
check-released: build
	toolchain/with lint scripts/check-released $(BUILD)/bin protocol client

check-released-server: build
	TOOLCHAIN=$(TOOLCHAIN) scripts/check-released $(BUILD)/bin server

# Each target for a minute.
fuzz:
	toolchain/with distro cmake --preset fuzz
	toolchain/with distro cmake --build --preset fuzz
	mkdir -p $(addprefix build/fuzz/corpus/,Framing Session Formats)
	RETICLE_FUZZ_SEEDS=build/fuzz/corpus/Formats build/fuzz/bin/formats_test --gtest_filter='Mutation*'
	for target in Framing Session Formats; do \
	  build/fuzz/bin/Fuzz$$target -max_total_time=60 -artifact_prefix=build/fuzz/ \
	    build/fuzz/corpus/$$target || exit; done

clean:
	rm -rf build build-cuda12 build-wheel

# A thin front to the presets in CMakePresets.json. Each target installs what it lacks.

# auto, conda or distro: see toolchain/with. After changing it, `make clean`.
TOOLCHAIN ?= auto
# release; distro, which has no CUDA; or asan or tsan, which CI also builds.
PRESET ?= release

WITH := toolchain/with $(TOOLCHAIN)
BUILD := $(if $(filter release,$(PRESET)),build,build/$(PRESET))
# Each file builds its programs once, so it stays with one worker.
LANGUAGES := tests/languages --dist loadfile

.PHONY: build configure test test-cpp test-python test-languages test-bundle wheel demo \
  bundle docs lint format fuzz check-deploy check-released clean

build: configure
	$(WITH) cmake --build --preset $(PRESET)

configure:
	$(WITH) cmake --preset $(PRESET)

test: test-cpp test-python test-languages

test-cpp: build
	$(WITH) ctest --preset $(PRESET)

# The wheel has a build of its own, which no other preset changes.
test-python: build $(if $(filter release,$(PRESET)),wheel,build/python)
	$(WITH) scripts/test-python $(BUILD)/bin

build/python:
	$(WITH) scripts/wheel

test-languages: build
	$(WITH) scripts/test-python $(BUILD)/bin $(LANGUAGES)

# The C, Fortran and Octave programs, and HDF5's plugins, against the archive alone.
test-bundle: bundle
	rm -rf $(BUILD)/unpacked && mkdir $(BUILD)/unpacked
	tar -C $(BUILD)/unpacked -xf $(BUILD)/reticle-bundle.tar.xz
	RETICLE_PREFIX=$(CURDIR)/$(BUILD)/unpacked/reticle \
	  $(WITH) scripts/test-python $(BUILD)/unpacked/reticle/bin $(LANGUAGES)
	$(WITH) scripts/test-python $(BUILD)/unpacked/reticle/bin -n 0 tests/system/files/test_detector_files.py -k filters

wheel:
	$(WITH) scripts/wheel

demo: configure
	$(WITH) cmake --build --preset $(PRESET) --target reticled reticle chopper
	scripts/demo $(BUILD)/bin

bundle: build
	$(WITH) scripts/bundle $(BUILD)

docs: build/python
	toolchain/with docs scripts/docs

lint: build
	toolchain/with lint scripts/lint $(BUILD)

format:
	git ls-files -z '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 toolchain/with lint clang-format -i

# PARTS=--quick for what CI runs: see scripts/check-deploy.
check-deploy: build
	toolchain/with deploy scripts/check-deploy $(BUILD)/bin $(PARTS)

# Released clients against today's node.
check-released: build build/python
	toolchain/with lint scripts/check-released $(BUILD)/bin

# Each target for a minute.
fuzz:
	toolchain/with distro cmake --preset fuzz
	toolchain/with distro cmake --build --preset fuzz
	mkdir -p $(addprefix build/fuzz/corpus/,Framing Replies Session Formats)
	RETICLE_FUZZ_SEEDS=build/fuzz/corpus/Formats build/fuzz/bin/formats_test --gtest_filter='Mutation*'
	for target in Framing Replies Session Formats; do \
	  build/fuzz/bin/Fuzz$$target -max_total_time=60 -artifact_prefix=build/fuzz/ \
	    build/fuzz/corpus/$$target || exit; done

clean:
	rm -rf build build-cuda12 build-wheel

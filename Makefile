# A thin front to the presets in CMakePresets.json. Each target installs what it lacks.

# auto, conda or distro: see toolchain/with. After changing it, `make clean`.
TOOLCHAIN ?= auto
# release; distro, which has no CUDA; or asan or tsan, which CI also builds.
PRESET ?= release

WITH := toolchain/with $(TOOLCHAIN)
BUILD := $(if $(filter release,$(PRESET)),build,build/$(PRESET))

.PHONY: build configure test test-cpp test-python test-languages test-torch test-bundle test-arm \
  wheel demo bundle bundle-checks docs lint format fuzz check-deploy check-released clean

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

# Each test file builds its programs once, so all its tests go to one worker.
test-languages: build
	$(WITH) scripts/test-python $(BUILD)/bin tests/languages --dist loadfile

# The half of PyTorch's tests that needs no GPU. Inductor is left out, since it compiles for long.
test-torch: build/python
	RETICLE_TARGET= PYTHONPATH=build/python toolchain/with torch pytest tests/gpu/test_measure.py \
	  tests/gpu/test_pytorch.py -k 'not cuda and not inductor'

test-bundle: bundle-checks
	$(WITH) tests/deploy/bundle.sh $(BUILD)

# The contract suite on an emulated aarch64. CI does not run it.
test-arm:
	$(MAKE) test-cpp TOOLCHAIN=arm PRESET=arm

wheel:
	$(WITH) scripts/wheel

demo: configure
	$(WITH) cmake --build --preset $(PRESET) --target reticled reticle chopper
	scripts/demo $(BUILD)/bin

# The archive for users.
bundle: configure
	$(WITH) cmake --build --preset $(PRESET) --target reticled reticle reticle_c
	$(WITH) scripts/bundle $(BUILD)

# The archive of tests, examples and benchmarks, which is unpacked over the users'.
bundle-checks: bundle
	$(WITH) cmake --build --preset $(PRESET)
	$(WITH) scripts/bundle $(BUILD) checks

docs: build/python
	toolchain/with docs scripts/docs

lint: build
	toolchain/with lint scripts/lint $(BUILD)

format:
	git ls-files -z '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 toolchain/with lint clang-format -i

# PARTS=--quick for what CI runs: see scripts/check-deploy.
check-deploy: build
	toolchain/with deploy scripts/check-deploy $(BUILD)/bin $(PARTS)

# Runs the released clients against today's node.
check-released: build build/python
	toolchain/with lint scripts/check-released $(BUILD)/bin

# Runs each fuzzer for a minute.
fuzz:
	toolchain/with distro cmake --preset fuzz
	toolchain/with distro cmake --build --preset fuzz
	mkdir -p $(addprefix build/fuzz/corpus/,Framing Replies Session Formats)
	RETICLE_FUZZ_SEEDS=build/fuzz/corpus/Formats build/fuzz/bin/formats_test --gtest_filter='Mutation*'
	RETICLE_FUZZ_SEEDS=build/fuzz/corpus/Session build/fuzz/bin/wire_test --gtest_filter='Session.Survives*'
	for target in Framing Replies Session Formats; do \
	  build/fuzz/bin/Fuzz$$target -max_total_time=60 -artifact_prefix=build/fuzz/ \
	    build/fuzz/corpus/$$target || exit; done

clean:
	rm -rf build build-cuda12 build-wheel

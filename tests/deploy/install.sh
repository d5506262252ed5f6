#!/usr/bin/env bash
# tests/deploy/install.sh BIN_DIR package|source: builds a project outside the checkout against the
# client, and runs its scan. Run it with the toolchain that made BIN_DIR.
#
#   package  installs the build, and finds the client in the archive that cpack makes of it
#   source   builds the client alone from the last commit: through FetchContent, and to install it
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/servers.sh"
source "$root/tests/deploy/common.sh"
bin=$(cd "$1" && pwd)
unset "${!RETICLE_@}"

# What a host with only the client's dependencies lacks.
lacking=(--no-warn-unused-cli)
for package in CUDAToolkit gRPC hwy jemalloc prometheus-cpp spdlog CLI11 nlohmann_json PNG TIFF \
  GTest benchmark; do
  lacking+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
done

# scan FOLDER CMAKE_FLAG...: builds the outside project there, and runs it against `address`.
scan() {
  cp -r "$root/tests/deploy/outside" "$1"
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=NOTICE "${lacking[@]}" "${@:2}"
  cmake --build "$1/build"
  ! grep -q '^CMAKE_CUDA_COMPILER' "$1/build/CMakeCache.txt" || fail "The client looked for CUDA."
  [[ $(RETICLE_TARGET=$address "$1/build/scan") == $'3\n5\n3' ]] || fail "The scan in $1 is wrong."
  echo "${1##*/}: the scan is right"
}

check_package() {
  cmake --install "$bin/.." --prefix "$scratch/prefix" >/dev/null
  start_server "$scratch/prefix/bin/reticled" --listen 127.0.0.1:0 --metrics-listen off
  "$scratch/prefix/bin/reticle" info --target "$address"

  cpack --config "$bin/../CPackConfig.cmake" -B "$scratch/archives"
  mkdir "$scratch/unpacked"
  tar -C "$scratch/unpacked" -xf "$scratch"/archives/reticle-*-client.tar.gz
  ! grep -rF -e "\"$root/" -e ";$root/" "$scratch"/unpacked/lib*/ --include='*.cmake' ||
    fail "The package names the checkout."
  scan "$scratch/from-archive" -DCMAKE_PREFIX_PATH="$scratch/unpacked"
}

check_source() {
  start_server "$bin/reticled" --listen 127.0.0.1:0 --metrics-listen off
  git init --quiet --bare "$scratch/reticle.git"
  git -C "$scratch/reticle.git" fetch --quiet --update-shallow "$root" HEAD:refs/tags/tested
  scan "$scratch/fetched" -DRETICLE_GIT="file://$scratch/reticle.git" -DRETICLE_TAG=tested \
    -DRETICLE_INSTALL=ON
  cmake --install "$scratch/fetched/build" --prefix "$scratch/prefix" >/dev/null
  [[ ! -e $scratch/prefix/bin ]] || fail "A client-only build installed programs."
  scan "$scratch/from-client-only" -DCMAKE_PREFIX_PATH="$scratch/prefix"
}

"check_$2"

#!/usr/bin/env bash
# tests/deploy/bundle.sh BUILD: unpacks the two archives of scripts/bundle elsewhere, and runs them.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/servers.sh"
source "$root/tests/deploy/common.sh"

mkdir "$scratch"/{users,both}
tar -C "$scratch/users" -xf "$1/reticle-bundle.tar.xz"
cp -a "$scratch/users/reticle" "$scratch/both/"
tar -C "$scratch/both" --keep-old-files -xf "$1/reticle-checks.tar.xz"  # A file in both fails.
users=$scratch/users/reticle
both=$scratch/both/reticle

[[ $(ls "$users/bin") == $'reticle\nreticled' ]] || fail "Users get other programs than the two."
for name in httplib boost; do
  grep -q "^[^ ]*$name" "$users/THIRD_PARTY_NOTICES.txt" || fail "$name has no notice."
done
for name in gtest benchmark openblas; do
  grep -q "^[^ ]*$name" "$both/THIRD_PARTY_NOTICES_CHECKS.txt" || fail "$name has no notice."
  ! grep "^[^ ]*$name.*, from " "$users/THIRD_PARTY_NOTICES.txt" || fail "Users get $name."
done
"$both/bin/wire_test" --gtest_brief=1

# HDF5's plugins, and the C, Fortran and Octave programs, must need only the users' archive.
"$root/scripts/test-python" "$users/bin" -n 0 tests/system/files/test_detector_files.py -k filters
RETICLE_PREFIX=$users "$root/scripts/test-python" "$both/bin" tests/languages --dist loadfile

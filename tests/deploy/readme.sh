#!/usr/bin/env bash
# tests/deploy/readme.sh: follows the manual as a new user would, on the last commit, in a bare
# Debian 12 with no conda and no CUDA.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/servers.sh"
source "$root/tests/deploy/common.sh"

client_commands=$(sed -n '/^## Linking/,/^```/s/^    //p' "$root/docs/install.md")
make_commands=$(sed -n '/^    make demo /,/^$/s/^    //p' "$root/README.md")
[[ $client_commands == *--install* && $make_commands == *'make test'* ]] ||
  fail "The manual's commands are no longer where this script looks for them."

container=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$container" "$(debian_root)" /
git -C "$root" archive --prefix=reticle/ --output="$scratch/checkout.tar" HEAD
"${buildah[@]}" add --quiet "$container" "$scratch/checkout.tar" /
# Behind a proxy or a mirror, pip must trust what this host trusts.
"${buildah[@]}" copy --quiet "$container" /etc/ssl/certs/ca-certificates.crt /host.crt

# The client comes first, while the root has none of the server's packages.
"${buildah[@]}" run --isolation chroot "$container" -- bash -euc "
  export DEBIAN_FRONTEND=noninteractive PIP_CERT=/host.crt
  echo 'APT::Get::Assume-Yes true;' >/etc/apt/apt.conf.d/assume-yes
  apt-get update -qq
  cd /reticle
  $client_commands
  cmake -S tests/deploy/outside -B /simulation -DCMAKE_PREFIX_PATH=\$HOME/.local
  cmake --build /simulation
  $make_commands"

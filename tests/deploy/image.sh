#!/usr/bin/env bash
# tests/deploy/image.sh: builds the Dockerfile, and runs the thermal case against the server in it.
#
# It needs root, but no container engine and no registry: the base images are made here.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/servers.sh"
source "$root/tests/deploy/common.sh"

case_dir=$root/../shared/cases/thermal-conical
case_dir=${RETICLE_THERMAL_CASE:-$case_dir}
[[ -d $case_dir ]] || fail "Set RETICLE_THERMAL_CASE: the thermal case is not in $case_dir."
micromamba=$(type -P micromamba) || fail "The build's base image needs micromamba from PATH."

make_bases() {
  local base
  base=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$base" "$(debian_root)" /
  "${buildah[@]}" commit --quiet "$base" localhost/runtime-base
  "${buildah[@]}" copy --quiet "$base" "$(realpath "$micromamba")" /usr/bin/micromamba
  # Behind a proxy or a mirror, the build must trust what this host trusts.
  "${buildah[@]}" copy --quiet "$base" /etc/ssl/certs/ca-certificates.crt \
    /usr/local/share/ca-certificates/host.crt
  # The compiler cache tells locales apart.
  "${buildah[@]}" config --env "LANG=${LANG:-C.UTF-8}" "$base"
  "${buildah[@]}" commit --quiet --rm "$base" localhost/build-base
}

build_image() {
  local caches=() compiler_cache=${CCACHE_DIR:-$HOME/.cache/ccache}
  [[ ! -d $compiler_cache ]] || caches=(--volume "$compiler_cache:/root/.cache/ccache")
  "${buildah[@]}" build --isolation chroot --format docker --pull-never "${caches[@]}" \
    --build-arg BUILD_BASE=localhost/build-base --build-arg RUNTIME_BASE=localhost/runtime-base \
    --tag localhost/reticle "$root"
}

make_bases
build_image
container=$("${buildah[@]}" from --pull-never localhost/reticle)
inside=("${buildah[@]}" run --isolation chroot --volume "$case_dir:/case:ro" "$container" --)
files=$("${buildah[@]}" mount "$container")
du -sh "$files" "$files/opt/reticle"

[[ $("${inside[@]}" id -u) == 65532 ]] || fail "The image does not run as its own user."
[[ $(ls "$files/opt/reticle/bin") == $'reticle\nreticled' ]] || fail "The programs are not the two."
tools=$(find "$files" -name nvcc -o -name 'cc1*' -o -name 'libcudart*' -o -name 'libcublas*')
[[ -z $tools ]] || fail "The image holds build tools: $tools"
grep -q 'libcuda\.so' "$files/opt/reticle/bin/reticled" || fail "The server has no CUDA back end."

notices=$files/opt/reticle/THIRD_PARTY_NOTICES.txt
for name in libgrpc.so libstdc++.so cli11 cpp-httplib libboost-headers nlohmann_json \
  cuda-cudart-static 'NVIDIA CUDA Toolkit'; do
  grep -qF "$name" "$notices" || fail "The image has no notice for $name."
done
[[ -s $files/usr/share/doc/ca-certificates/copyright ]] || fail "The certificates have no notice."

# The loader's log says where the server looks for the driver. An empty folder stands for GKE's.
mkdir "$scratch/driver"
"${buildah[@]}" run --isolation chroot --volume "$scratch/driver:/usr/local/nvidia/lib64:ro" \
  --env LD_DEBUG=libs "$container" -- timeout 30 reticled --backend cuda --listen 127.0.0.1:0 \
  --metrics-listen off 2>"$scratch/loader.log" || true
grep -q 'trying file=/usr/local/nvidia/lib64/libcuda\.so\.1' "$scratch/loader.log" ||
  fail "The server does not look for the driver where GKE mounts it."

# Whoever runs the command is a child of buildah, which does not pass SIGTERM on.
# shellcheck disable=SC2016  # The shell inside expands it.
start_server "${inside[@]}" sh -c \
  'echo "process $$"; exec timeout 300 reticled --listen 127.0.0.1:0 --metrics-listen off'
server_ids+=("$(sed -n 's/^process //p' "$server_log")")
cat "$server_log"
grep -q 'uses the cpu back end.*CUDA cannot be used' "$server_log" ||
  fail "With no driver, the server did not fall back to the CPU."

"${inside[@]}" reticle run --target "$address" --scene /case/scene.npy \
  --reticles /case/reticles.npy --samples /case/samples.csv --output - >"$scratch/signal.csv"
# No product is negative, so the promised bound is relative to the sum itself.
paste -d, "$case_dir/expected.csv" "$scratch/signal.csv" | awk -F, '
  NR > 1 && ($1 != $4 || $2 != $5 || $6 !~ /^[0-9]/ || ($3 - $6)^2 > (1e-13 * $3)^2) { print; bad++ }
  END { print NR - 1 " radiances, " bad + 0 " wrong"; exit bad || NR < 2 }'

# One image for every node: it uses a GPU if the container is given one, and the CPU otherwise.

# Debian, with micromamba on PATH.
ARG BUILD_BASE=mambaorg/micromamba:2-debian12-slim
# Anything with glibc 2.28 or later. NVIDIA's container runtime brings the driver.
ARG RUNTIME_BASE=debian:12-slim

FROM ${BUILD_BASE} AS build
USER root
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends binutils ca-certificates xz-utils
RUN micromamba create --yes --quiet --prefix /opt/cuda --override-channels --channel conda-forge \
      cuda-nvcc-impl=13.0 cuda-cudart-static=13.0 cuda-version=13.0

WORKDIR /src
# The toolchain comes first, so that a change to the sources does not download it again.
COPY toolchain/with toolchain/environment.txt toolchain/
RUN toolchain/with conda true

COPY . .
# Naming nvcc makes its absence an error, rather than an image that never finds its GPU.
RUN toolchain/with conda cmake --preset release -DRETICLE_TESTS=OFF -DRETICLE_BENCHMARKS=OFF \
      -DCMAKE_CUDA_COMPILER=/opt/cuda/bin/nvcc \
 && toolchain/with conda cmake --build build --target reticled reticle \
 && toolchain/with conda scripts/bundle build

FROM ${RUNTIME_BASE}
# For `reticle --ca system`.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/doc/ca-certificates/copyright /usr/share/doc/ca-certificates/
# The programs, their libraries, and those libraries' notices in THIRD_PARTY_NOTICES.txt.
COPY --from=build /src/build/bundle/reticle /opt/reticle
# NVIDIA_VISIBLE_DEVICES is left unset: with it, a container that asked for no GPU would get all.
ENV PATH=/opt/reticle/bin:/usr/local/bin:/usr/bin:/bin NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver here, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 7420 7421
# This refuses to start until it is given TLS and a way to authenticate, or --insecure.
ENTRYPOINT ["reticled", "--listen=0.0.0.0:7420", "--metrics-listen=0.0.0.0:7421"]

// The kernels for a product whose sums are exact in integers, on the int8 tensor cores.
//
// Each byte of a frame's pixels is a row of the product, of which only the top one may be signed. A
// step is 32 pixels of one row of the reticles, and any order of steps gives the same sums. A first
// kernel packs both operands as fragments: one step of 16 frames' bytes, or of 16 reticles, with 16
// bytes for each thread in the order of its registers. Thread 4g + t has items g and g + 8, and of
// each the pixels t, t + 8, t + 16 and t + 24 in one word, and those 4 further on in another.

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

constexpr int kFragmentItems = 16;
using Fragment = uint4[kAccumulators];

// These constants are tuning, and change no result. A warp multiplies four fragments of each
// operand. A block's warps share a stage of some steps, and later stages are copied meanwhile.
constexpr int kWarpFragments = 4;
constexpr int kRowFragments = kIntegerRows / kFragmentItems;
constexpr int kColumnFragments = kIntegerColumns / kFragmentItems;
constexpr int kWarpsAcross = kColumnFragments / kWarpFragments;
constexpr int kIntegerWarps = kRowFragments / kWarpFragments * kWarpsAcross;
constexpr int kStageSteps = 2;
constexpr int kFewestSliceSteps = 32;
constexpr int kPackWarps = 8;

// No sum of a slice of this many steps overflows 32 bits.
constexpr int kMostSliceSteps = 2048;
static_assert(int64_t{kMostSliceSteps} * kAccumulators * UINT8_MAX * -INT8_MIN <= INT32_MAX);

struct Stage {
  Fragment rows[kStageSteps][kRowFragments];
  Fragment columns[kStageSteps][kColumnFragments];
};

// Some steps of a product, which are packed at once. For each block of rows or of columns, the
// memory has that block's fragments of one step after another.
struct Steps {
  int first;
  int count;        // A multiple of kStageSteps, which may reach past the reticles' last.
  int slice_steps;  // Each thread block takes this many.
  bool adds;        // Whether other thread blocks have steps of the same radiances.
  Fragment* rows;
  Fragment* columns;
};

// Where a thread's pixels of one step are in a reticle.
struct StepPlace {
  int row, left;

  __device__ StepPlace(Shape reticle, int step) {
    const auto runs = static_cast<int>(CeilDiv(reticle.width, kAccumulators));
    row = step / runs;
    left = step % runs * kAccumulators;
  }
  __device__ int ColumnOf(int word, int byte) const {
    return left + threadIdx.x % 4 + 4 * word + 8 * byte;
  }
};

template <typename T>
__device__ void PackFrames(const ProductLaunch& launch, const Steps& steps, int step, int group) {
  constexpr int kBytes = sizeof(T);
  const Shape reticle = launch.set.reticle;
  const Shape scene = launch.scene_shape;
  const StepPlace place(reticle, steps.first + step);
  uint32_t pixels[4][4];  // By register and byte.
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int frame =
        min(group * kFragmentItems + static_cast<int>(threadIdx.x) / 4 + i / 4 % 2 * 8,
            launch.frame_count - 1);
    const Shift corner = launch.CornerOn(frame);
    const int row = corner.down + place.row;
    const bool has_row = place.row < reticle.height && row >= 0 && row < scene.height;
    const int column = place.ColumnOf(i / 8, i % 4);
    const int at = corner.right + column;
    const auto* from = reinterpret_cast<const T*>(launch.frames[frame]);
    const bool visible = has_row && column < reticle.width && at >= 0 && at < scene.width;
    pixels[i / 4][i % 4] = visible ? __ldg(from + int64_t{row} * scene.width + at) : 0;
  }
#pragma unroll
  for (int byte = 0; byte < kBytes; ++byte) {
    const auto word = [&](const uint32_t (&four)[4]) {
      const int pair = 0x40 + 0x11 * byte;
      return __byte_perm(__byte_perm(four[0], four[1], pair), __byte_perm(four[2], four[3], pair),
                         0x5410);
    };
    const int fragment = group * kBytes + byte;
    const int64_t at = (int64_t{fragment / kRowFragments} * steps.count + step) * kRowFragments;
    steps.rows[at + fragment % kRowFragments][threadIdx.x] = {word(pixels[0]), word(pixels[1]),
                                                              word(pixels[2]), word(pixels[3])};
  }
}

// Past the reticle's edge the bytes are of no account, since the frames' are 0.
__device__ uint32_t ReticleWord(const SetView& set, int32_t reticle, StepPlace place, int word) {
  const auto byte_of = [](float pixel) {
    return static_cast<uint32_t>(__float2int_rz(pixel)) & 0xFF;
  };
  const std::byte* row = RowOf(set, reticle, min(place.row, set.reticle.height - 1));
  if (set.encoding == Encoding::kBits) {
    const uint32_t bits =
        __ldg(reinterpret_cast<const uint32_t*>(row) + place.left / kAccumulators);
    const uint32_t marks = bits >> place.ColumnOf(word, 0) % kAccumulators & 0x01010101;
    const uint32_t clear = byte_of(__ldg(set.values));
    return clear * 0x01010101 ^ marks * (clear ^ byte_of(__ldg(set.values + 1)));
  }
  uint32_t bytes = 0;
#pragma unroll
  for (int byte = 0; byte < 4; ++byte) {
    const int column = min(place.ColumnOf(word, byte), set.reticle.width - 1);
    const float* pixel = set.encoding == Encoding::kFloats
                             ? reinterpret_cast<const float*>(row) + column
                             : set.values + __ldg(reinterpret_cast<const uint8_t*>(row) + column);
    bytes |= byte_of(__ldg(pixel)) << 8 * byte;
  }
  return bytes;
}

// A warp has one step of 16 frames or reticles. Fragments past the last of those are left as they
// were, since nothing that is computed from them is kept.
__global__ void __launch_bounds__(kPackWarps* kAccumulators)
    PackSteps(const __grid_constant__ ProductLaunch launch, const Steps steps) {
  const int step = WarpIndex();
  if (step >= steps.count) return;
  const int group = blockIdx.y - static_cast<int>(CeilDiv(launch.frame_count, kFragmentItems));
  if (group < 0) {
    const int bytes = PixelBytes(launch.type);
    return bytes == 1   ? PackFrames<uint8_t>(launch, steps, step, blockIdx.y)
           : bytes == 2 ? PackFrames<uint16_t>(launch, steps, step, blockIdx.y)
                        : PackFrames<uint32_t>(launch, steps, step, blockIdx.y);
  }
  const StepPlace place(launch.set.reticle, steps.first + step);
  const auto word = [&](int item, int number) {
    const int sample = min(group * kFragmentItems + static_cast<int>(threadIdx.x) / 4 + item,
                           launch.reticle_count - 1);
    return ReticleWord(launch.set, launch.reticles[sample], place, number);
  };
  const int64_t at = (int64_t{group / kColumnFragments} * steps.count + step) * kColumnFragments;
  steps.columns[at + group % kColumnFragments][threadIdx.x] = {word(0, 0), word(0, 1), word(8, 0),
                                                               word(8, 1)};
}

// Adds a fragment of rows times eight reticles. Thread 4g + t has the sums of rows g and g + 8,
// each under reticles 2t and 2t + 1.
#if __CUDA_ARCH__ >= 800
#define RETICLE_MMA(ROWS)                                             \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." ROWS                   \
      ".s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])    \
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(first), "r"(second))
#else
#define RETICLE_MMA(ROWS)                                                                  \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." ROWS                                         \
      ".s8.s32 {%0,%1}, {%4}, {%8}, {%0,%1};"                                              \
      "mma.sync.aligned.m8n8k16.row.col.s32." ROWS                                         \
      ".s8.s32 {%2,%3}, {%5}, {%8}, {%2,%3};"                                              \
      "mma.sync.aligned.m8n8k16.row.col.s32." ROWS                                         \
      ".s8.s32 {%0,%1}, {%6}, {%9}, {%0,%1};"                                              \
      "mma.sync.aligned.m8n8k16.row.col.s32." ROWS ".s8.s32 {%2,%3}, {%7}, {%9}, {%2,%3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                         \
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(first), "r"(second))
#endif
__device__ void MmaBytes(bool is_signed, uint4 rows, uint32_t first, uint32_t second,
                         int32_t (&sums)[4]) {
  if (is_signed) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    RETICLE_MMA("s8");
  } else {
    RETICLE_MMA("u8");
  }
}
#undef RETICLE_MMA

// The whole block queues a copy of kCount fragments.
template <int kCount>
__device__ void CopyFragments(const Fragment* from, Fragment* to) {
#pragma unroll
  for (int i = 0; i < kCount; i += kIntegerWarps) {
    __pipeline_memcpy_async(&to[i + threadIdx.y][threadIdx.x], &from[i + threadIdx.y][threadIdx.x],
                            sizeof(uint4));
  }
}

// Turing has too little shared memory for more, and no asynchronous copy to gain by them.
constexpr int StagesFor(int architecture) { return architecture >= 80 ? 4 : 2; }

// The grid has a block for each block of columns, block of rows, and slice of the steps.
template <typename T>
__global__ void __launch_bounds__(kIntegerWarps* kAccumulators, 1)
    MultiplySteps(const __grid_constant__ ProductLaunch launch, const Steps steps) {
#ifdef __CUDA_ARCH__
  constexpr int kBytes = sizeof(T);
  constexpr int kStages = StagesFor(__CUDA_ARCH__ / 10);
  extern __shared__ uint4 memory[];
  Stage* const stages = reinterpret_cast<Stage*>(memory);
  const int first = blockIdx.z * steps.slice_steps;
  const int count = min(steps.slice_steps, steps.count - first) / kStageSteps;
  const Fragment* rows = steps.rows + (int64_t{blockIdx.y} * steps.count + first) * kRowFragments;
  const Fragment* columns =
      steps.columns + (int64_t{blockIdx.x} * steps.count + first) * kColumnFragments;
  const auto fetch = [&](int number) {
    constexpr int kRows = kStageSteps * kRowFragments;
    constexpr int kColumns = kStageSteps * kColumnFragments;
    if (number < count) {
      CopyFragments<kRows>(rows + number * kRows, stages[number % kStages].rows[0]);
      CopyFragments<kColumns>(columns + number * kColumns, stages[number % kStages].columns[0]);
    }
    __pipeline_commit();
  };

  const int own_rows = threadIdx.y / kWarpsAcross * kWarpFragments;
  const int own_columns = threadIdx.y % kWarpsAcross * kWarpFragments;
  int32_t sums[kWarpFragments][2 * kWarpFragments][4] = {};
  WaitForEarlierKernel();
#pragma unroll
  for (int number = 0; number < kStages - 1; ++number) fetch(number);
#pragma unroll 1
  for (int number = 0; number < count; ++number) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    const Stage& stage = stages[number % kStages];
#pragma unroll
    for (int step = 0; step < kStageSteps; ++step) {
      uint4 bytes[kWarpFragments];
      uint4 reticles[kWarpFragments];
#pragma unroll
      for (int i = 0; i < kWarpFragments; ++i) {
        bytes[i] = stage.rows[step][own_rows + i][threadIdx.x];
        reticles[i] = stage.columns[step][own_columns + i][threadIdx.x];
      }
      if (step == 0) fetch(number + kStages - 1);
#pragma unroll
      for (int i = 0; i < kWarpFragments * kWarpFragments; ++i) {
        const int row = i / kWarpFragments;
        const int column = i % kWarpFragments;
        const bool is_signed = std::is_signed_v<T> && row % kBytes == kBytes - 1;
        const uint4 two = reticles[column];
        MmaBytes(is_signed, bytes[row], two.x, two.y, sums[row][2 * column]);
        MmaBytes(is_signed, bytes[row], two.z, two.w, sums[row][2 * column + 1]);
      }
    }
  }

  const int first_frame = (blockIdx.y * kRowFragments + own_rows) / kBytes * kFragmentItems;
  const int first_sample = (blockIdx.x * kColumnFragments + own_columns) * kFragmentItems;
#pragma unroll
  for (int i = 0; i < kWarpFragments / kBytes * 2 * kWarpFragments * 4; ++i) {
    const int group = i / (2 * kWarpFragments * 4);
    const int eight = i / 4 % (2 * kWarpFragments);
    const int frame = first_frame + group * kFragmentItems + i / 2 % 2 * 8 + threadIdx.x / 4;
    const int sample = first_sample + eight * 8 + threadIdx.x % 4 * 2 + i % 2;
    int64_t sum = 0;
#pragma unroll
    for (int byte = 0; byte < kBytes; ++byte)
      sum += sums[group * kBytes + byte][eight][i % 4] * (int64_t{1} << 8 * byte);
    if (frame >= launch.frame_count || sample >= launch.reticle_count) continue;
    double* const radiance = launch.radiances + frame * launch.pitch + sample;
    if (steps.adds) {
      atomicAdd(radiance, static_cast<double>(sum));  // It is exact, so the order is of no account.
    } else {
      *radiance = static_cast<double>(sum);
    }
  }
#endif
}

// Null for a type of floats.
auto MultiplierFor(PixelType type) {
  return WithStoredType(type, []<typename T>(T /*pixel*/) -> void (*)(ProductLaunch, Steps) {
    if constexpr (std::is_integral_v<T>) {
      return MultiplySteps<T>;
    } else {
      return nullptr;
    }
  });
}

}  // namespace

cudaError_t LoadIntegerKernels(DeviceTraits& traits) {
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaFuncGetAttributes(&attributes, PackSteps);
  traits.integer_shared_bytes = StagesFor(attributes.ptxVersion) * sizeof(Stage);
  for (const PixelType type : kAllPixelTypes) {
    if (error != cudaSuccess || IsFloat(type) || IsBigEndian(type)) continue;
    error = cudaFuncSetAttribute(MultiplierFor(type), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 traits.integer_shared_bytes);
  }
  return error;
}

cudaError_t LaunchIntegerProduct(const ProductLaunch& launch, const DeviceTraits& traits,
                                 cudaStream_t stream) {
  const Shape reticle = launch.set.reticle;
  const int64_t all = RoundUp(reticle.height * CeilDiv(reticle.width, kAccumulators), kStageSteps);
  const int64_t down = CeilDiv(launch.frame_count, kIntegerRows / PixelBytes(launch.type));
  const int64_t across = CeilDiv(launch.reticle_count, kIntegerColumns);
  const int64_t step_bytes = (down * kRowFragments + across * kColumnFragments) * sizeof(Fragment);
  const int64_t at_once =
      std::min(all, kProductScratchBytes / step_bytes / kStageSteps * kStageSteps);
  // The steps are sliced only if there are too many for 32 bits, or else to fill the device.
  const int64_t slices = std::max<int64_t>(1, traits.multiprocessors / (down * across));
  const int64_t slice_steps = std::clamp<int64_t>(RoundUp(CeilDiv(at_once, slices), kStageSteps),
                                                  kFewestSliceSteps, kMostSliceSteps);
  const bool adds = std::min(slice_steps, at_once) < all;
  cudaError_t error = cudaSuccess;
  if (adds) {
    error = cudaMemset2DAsync(launch.radiances, launch.pitch * sizeof(double), 0,
                              launch.reticle_count * sizeof(double), launch.frame_count, stream);
  }
  for (int64_t first = 0; first < all && error == cudaSuccess; first += at_once) {
    const int64_t count = std::min(at_once, all - first);
    auto* const rows = reinterpret_cast<Fragment*>(launch.packed);
    const Steps steps{static_cast<int>(first),
                      static_cast<int>(count),
                      static_cast<int>(slice_steps),
                      adds,
                      rows,
                      rows + down * kRowFragments * count};
    const dim3 groups(CeilDiv(count, kPackWarps),
                      CeilDiv(launch.frame_count, kFragmentItems) +
                          CeilDiv(launch.reticle_count, kFragmentItems));
    error =
        LaunchKernel(PackSteps, {groups, dim3(kAccumulators, kPackWarps)}, stream, launch, steps);
    if (error != cudaSuccess) break;
    const LaunchShape shape{dim3(across, down, CeilDiv(count, slice_steps)),
                            dim3(kAccumulators, kIntegerWarps),
                            static_cast<size_t>(traits.integer_shared_bytes), launch.starts_early};
    error = LaunchKernel(MultiplierFor(launch.type), shape, stream, launch, steps);
  }
  return error;
}

}  // namespace reticle::gpu

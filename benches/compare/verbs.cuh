// The peers of the searches and the simple moves. Where CUB has nothing, there is only Thrust's.

#include <thrust/adjacent_difference.h>
#include <thrust/binary_search.h>
#include <thrust/extrema.h>
#include <thrust/find.h>
#include <thrust/gather.h>
#include <thrust/mismatch.h>
#include <thrust/replace.h>
#include <thrust/reverse.h>
#include <thrust/scatter.h>
#include <thrust/sequence.h>
#include <thrust/swap.h>
#include <thrust/unique.h>

struct IsZero {
  __device__ bool operator()(u32 item) const { return item == 0; }
};

// A peer for a CUB algorithm whose count has a fixed type.
#define CUB_ONE_PEER(name, T, ...)                                                                        \
  template <class Count> cudaError_t cub_##name##_of_##T(Call &call) {                                    \
    [[maybe_unused]] T *items = (T *)call.items, *values = (T *)call.values;                              \
    [[maybe_unused]] T *output = (T *)call.output, *spare_values = (T *)call.spare_values;                \
    [[maybe_unused]] u64 *result = (u64 *)call.result;                                                    \
    [[maybe_unused]] Count len = call.len;                                                                \
    return __VA_ARGS__;                                                                                   \
  }                                                                                                       \
  extern "C" int cub32_##name##_##T(Call *call) { return cub_##name##_of_##T<u32>(*call); }

#define CUB_PEER(name, T, ...)       \
  CUB_ONE_PEER(name, T, __VA_ARGS__) \
  extern "C" int cub64_##name##_##T(Call *call) { return cub_##name##_of_##T<u64>(*call); }

#define THRUST_PEER(name, T, ...)                                                              \
  extern "C" int thrust_##name##_##T(Call *call) {                                             \
    [[maybe_unused]] T *values = (T *)call->values, *output = (T *)call->output;               \
    [[maybe_unused]] u64 &result = *(u64 *)call->result, len = call->len;                      \
    return with_thrust<T>(*call, [&](auto policy, T *first, T *last) { __VA_ARGS__; });        \
  }

#define SCRATCH call.scratch, call.scratch_bytes

#if CUB_VERSION >= 300500
CUB_PEER(lower_bounds, u64, cub::DeviceFind::LowerBound(SCRATCH, items, len, values, len, output, cuda::std::less<>(), call.stream))
CUB_PEER(position, u32, cub::DeviceFind::FindIf(SCRATCH, items, result, IsZero(), len, call.stream))
#endif

THRUST_PEER(lower_bounds, u64, thrust::lower_bound(policy, first, last, values, values + len, output))
THRUST_PEER(contains_each, u32, thrust::binary_search(policy, first, last, values, values + len, (bool *)output))

THRUST_PEER(position, u32, result = thrust::find_if(policy, first, last, IsZero()) - first)
CUB_PEER(position_min, f32, cub::DeviceReduce::ArgMin(SCRATCH, items, output, result, len, call.stream))
THRUST_PEER(position_min, f32, result = thrust::min_element(policy, first, last) - first)
THRUST_PEER(mismatch, u32, result = thrust::mismatch(policy, first, last, values).first - first)
THRUST_PEER(ordered_len, u32, result = thrust::is_sorted_until(policy, first, last) - first)

CUB_PEER(dedup, u32, cub::DeviceSelect::Unique(SCRATCH, items, output, result, len, call.stream))
THRUST_PEER(dedup, u32, result = thrust::unique_copy(policy, first, last, output) - output)
CUB_PEER(differences, u32, cub::DeviceAdjacentDifference::SubtractLeftCopy(SCRATCH, items, output, len, cuda::std::minus<>(), call.stream))
THRUST_PEER(differences, u32, thrust::adjacent_difference(policy, first, last, output))

THRUST_PEER(gather, u32, thrust::gather(policy, values, values + len, first, output))
THRUST_PEER(scatter, u32, thrust::scatter(policy, first, last, values, output))
THRUST_PEER(scatter, Point, thrust::scatter(policy, first, last, call->offsets, output))
THRUST_PEER(scatter, Particle, thrust::scatter(policy, first, last, call->offsets, output))
THRUST_PEER(reverse, u32, thrust::reverse(policy, first, last))
THRUST_PEER(swap, u32, thrust::swap_ranges(policy, first, last, values))
THRUST_PEER(replace, u32, thrust::replace_if(policy, first, last, InLowerHalf(), 7u))
THRUST_PEER(sequence, u32, thrust::sequence(policy, output, output + len, 5u, 3u))

// The views start `figure` items in. The flags are the first bytes of the second input.
CUB_PEER(filter_by_mask, u32, cub::DeviceSelect::Flagged(SCRATCH, items + call.figure, (bool *)values + call.figure, output, result, len - call.figure, call.stream))

// CUB and Thrust behind a C interface, for the side-by-side benchmark.

#include <cub/cub.cuh>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <cstdint>
#include <new>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f32 = float;

// `Call` in peers.rs.
struct Call {
  cudaStream_t stream;
  u32 len;
  // A sort by CUB may leave its result in either of a pair. It then says so in `flipped`.
  void *items, *output, *values, *spare_values;
  u32 flipped;
  // On the device for CUB, and on the host for Thrust, which returns its results there.
  void *result;
  // The offsets of `groups` groups, or the edges of bins.
  u32 *offsets;
  u32 groups;
  // The number of bins, or of items to select.
  u32 figure;
  // Two more outputs.
  u64 *indices;
  void *pair;
  // With no scratch, CUB only reports the size.
  char *scratch;
  std::size_t scratch_bytes;
};

// Gives Thrust memory that was allocated beforehand.
struct Preallocated {
  using value_type = char;
  char *next, *end;

  explicit Preallocated(const Call &call) : next(call.scratch), end(call.scratch + call.scratch_bytes) {}

  char *allocate(std::ptrdiff_t bytes) {
    if (bytes > end - next) throw std::bad_alloc();
    char *block = next;
    next += (bytes + 255) / 256 * 256;
    return block;
  }

  void deallocate(char *, std::size_t) {}
};

struct InLowerHalf {
  __device__ bool operator()(u32 item) const { return item < (1u << 31); }
};

// CUB is tuned by the type of the count too, and neither width is always the quicker.
template <class T, class Count> cudaError_t cub_sort(Call &call) {
  cub::DoubleBuffer<T> keys((T *)call.items, (T *)call.output);
  auto status = cub::DeviceRadixSort::SortKeys(call.scratch, call.scratch_bytes, keys, Count(call.len), 0, 8 * sizeof(T), call.stream);
  call.flipped = keys.selector;
  return status;
}

template <class T, class Count, class Value = u32> cudaError_t cub_sort_pairs(Call &call) {
  cub::DoubleBuffer<T> keys((T *)call.items, (T *)call.output);
  cub::DoubleBuffer<Value> values((Value *)call.values, (Value *)call.spare_values);
  auto status = cub::DeviceRadixSort::SortPairs(call.scratch, call.scratch_bytes, keys, values, Count(call.len), 0, 8 * sizeof(T), call.stream);
  call.flipped = keys.selector;
  return status;
}

template <class T, class Count> cudaError_t cub_scan(Call &call) {
  return cub::DeviceScan::InclusiveSum(call.scratch, call.scratch_bytes, (T *)call.items, (T *)call.output, Count(call.len), call.stream);
}

template <class T, class Count> cudaError_t cub_filter(Call &call) {
  return cub::DeviceSelect::If(call.scratch, call.scratch_bytes, (T *)call.items, (T *)call.output, (u64 *)call.result, Count(call.len), InLowerHalf(), call.stream);
}

template <class T, class Count> cudaError_t cub_sum(Call &call) {
  return cub::DeviceReduce::Sum(call.scratch, call.scratch_bytes, (T *)call.items, (T *)call.result, Count(call.len), call.stream);
}

// Calls `work` with a policy that does not wait and does not allocate, and the ends of the input.
template <class T, class Work> cudaError_t with_thrust(Call &call, Work work) try {
  Preallocated scratch(call);
  work(thrust::cuda::par_nosync(scratch).on(call.stream), (T *)call.items, (T *)call.items + call.len);
  return cudaSuccess;
} catch (const std::exception &) {
  return cudaErrorUnknown;
}

template <class T> cudaError_t thrust_sort(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { thrust::sort(policy, first, last); });
}

template <class T> cudaError_t thrust_sort_pairs(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { thrust::stable_sort_by_key(policy, first, last, (u32 *)call.values); });
}

template <class T> cudaError_t thrust_scan(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { thrust::inclusive_scan(policy, first, last, (T *)call.output); });
}

template <class T> cudaError_t thrust_filter(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) {
    *(u64 *)call.result = thrust::copy_if(policy, first, last, (T *)call.output, InLowerHalf()) - (T *)call.output;
  });
}

template <class T> cudaError_t thrust_sum(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { *(T *)call.result = thrust::reduce(policy, first, last); });
}

// The sum as it is usually written, with Thrust's own allocation.
extern "C" int plain_thrust_sum_f32(Call *call) {
  return with_thrust<f32>(*call, [&](auto, f32 *first, f32 *last) {
    *(f32 *)call->result = thrust::reduce(thrust::cuda::par.on(call->stream), first, last);
  });
}

extern "C" int peer_version() { return CUB_VERSION; }

#define EXPORT(work, T)                                                               \
  extern "C" int cub32_##work##_##T(Call *call) { return cub_##work<T, u32>(*call); } \
  extern "C" int cub64_##work##_##T(Call *call) { return cub_##work<T, u64>(*call); } \
  extern "C" int thrust_##work##_##T(Call *call) { return thrust_##work<T>(*call); }

EXPORT(sort, u32)
EXPORT(sort, u64)
EXPORT(sort, f32)
EXPORT(sort_pairs, u32)
EXPORT(sort_pairs, u64)
EXPORT(scan, u8)
EXPORT(scan, u16)
EXPORT(scan, u32)
EXPORT(scan, u64)
EXPORT(scan, f32)
EXPORT(filter, u32)
EXPORT(sum, u32)
EXPORT(sum, f32)

#include "skews.cuh"
#include "fused.cuh"
#include "verbs.cuh"
// These files use algorithms and iterators that the toolkit's CUB may not have yet.
#if CUB_VERSION >= 300500
#include "groups.cuh"
#include "ordering.cuh"
#include "queries.cuh"
#endif

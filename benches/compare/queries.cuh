// The peers of pipelines of several stages, of aggregation by unsorted keys, and of joins. Each is a sequence of calls.

#include <thrust/for_each.h>

using i64 = std::int64_t;

// The memory and the calls of one sequence. With no scratch, the calls only report their sizes.
class Steps {
  Call &call;
  std::size_t taken = 0, most = 0;
  cudaError_t status = cudaSuccess;

public:
  explicit Steps(Call &call) : call(call) {}

  // All intermediates are taken before the first call.
  template <class T> T *take(std::size_t len) {
    std::size_t start = taken;
    taken += (len * sizeof(T) + 255) / 256 * 256;
    return call.scratch ? (T *)(call.scratch + start) : nullptr;
  }

  template <class Step> void run(Step step) {
    std::size_t bytes = call.scratch ? call.scratch_bytes - taken : 0;
    if (status == cudaSuccess) status = step(call.scratch ? call.scratch + taken : nullptr, bytes);
    most = cuda::std::max(most, bytes);
  }

  // CUB takes the length of an input on the host, so a later call has to wait for it.
  u32 wait_for(const u64 *count, u32 bound) {
    static u64 *pinned = [] { u64 *memory; cudaMallocHost(&memory, sizeof(u64)); return memory; }();
    if (!call.scratch) return bound;
    cudaMemcpyAsync(pinned, count, sizeof(u64), cudaMemcpyDeviceToHost, call.stream);
    if (status == cudaSuccess) status = cudaStreamSynchronize(call.stream);
    return *pinned;
  }

  cudaError_t finish() {
    if (!call.scratch) call.scratch_bytes = taken + most;
    return status;
  }
};

#define STEP(function, ...) steps.run([&](char *memory, std::size_t &bytes) { return cub::function(memory, bytes, __VA_ARGS__, call.stream); })

struct SecondInLowerHalf {
  template <class Pair> __device__ bool operator()(const Pair &pair) const { return cuda::std::get<1>(pair) < (1u << 31); }
};

cudaError_t staged_top(Call &call, u32 *items, u32 *output) {
  Steps steps(call);
  u32 *kept = steps.take<u32>(call.len);
  u64 *count = steps.take<u64>(1);
  STEP(DeviceSelect::If, items, kept, count, call.len, InLowerHalf());
  Call top = call;
  top.len = steps.wait_for(count, call.len);
  steps.run([&](char *memory, std::size_t &bytes) {
    top.scratch = memory, top.scratch_bytes = bytes;
    auto status = sorted_top(top, kept, output);
    return bytes = top.scratch_bytes, status;
  });
  return steps.finish();
}

cudaError_t staged_scan(Call &call, u32 *items, u32 *output, u64 *result) {
  Steps steps(call);
  u32 *kept = steps.take<u32>(call.len);
  STEP(DeviceSelect::If, items, kept, result, call.len, InLowerHalf());
  u32 len = steps.wait_for(result, call.len);
  STEP(DeviceScan::InclusiveSum, kept, kept, len);
  STEP(DeviceSelect::If, thrust::make_zip_iterator(cuda::counting_iterator<u32>(0), kept), thrust::make_zip_iterator(call.indices, output), result, len,
    SecondInLowerHalf());
  return steps.finish();
}

// A result of the `flat_map` if it is odd, and otherwise zero.
struct OddResult {
  const u64 *ends;
  u32 len;
  __device__ u32 operator()(u32 index) const {
    const u64 *owner = thrust::upper_bound(thrust::seq, ends, ends + len, u64(index));
    u32 item = index - (owner == ends ? 0 : owner[-1]);
    return item % 2 * item;
  }
};

cudaError_t staged_flat_map(Call &call, u32 *items, u32 *output) {
  Steps steps(call);
  u64 *ends = steps.take<u64>(call.len);
  STEP(DeviceScan::InclusiveScanInit, items, ends, cuda::std::plus<u64>(), u64(0), call.len);
  u32 len = steps.wait_for(ends + call.len - 1, ~0u);
  STEP(DeviceReduce::TransformReduce, cuda::counting_iterator<u32>(0), output, len, cuda::std::plus<>(), (OddResult{ends, call.len}), 0u);
  return steps.finish();
}

__global__ void look_up(const u32 *items, const u64 *index, u32 *output) { *output = items[*index]; }

cudaError_t staged_longest_run(Call &call, u32 *items, u32 *output) {
  Steps steps(call);
  u32 *firsts = steps.take<u32>(call.len), *lens = steps.take<u32>(call.len);
  u64 *count = steps.take<u64>(1);
  STEP(DeviceRunLengthEncode::Encode, items, firsts, lens, count, call.len);
  u32 len = steps.wait_for(count, call.len);
  STEP(DeviceReduce::ArgMax, lens, output, count, len);
  if (call.scratch) look_up<<<1, 1, 0, call.stream>>>(firsts, count, output);
  return steps.finish();
}

cudaError_t staged_groups(Call &call, u32 *keys, u32 *values, u32 *output, u32 *sums, u64 *result) {
  Steps steps(call);
  u32 *kept_keys = steps.take<u32>(call.len), *kept_values = steps.take<u32>(call.len);
  STEP(DeviceSelect::If, thrust::make_zip_iterator(keys, values), thrust::make_zip_iterator(kept_keys, kept_values), result, call.len, SecondInLowerHalf());
  u32 len = steps.wait_for(result, call.len);
  STEP(DeviceReduce::ReduceByKey, kept_keys, output, kept_values, sums, result, cuda::std::plus<>(), len);
  return steps.finish();
}

CUB_ONE_PEER(staged_top, u32, staged_top(call, items, output))
CUB_ONE_PEER(staged_scan, u32, staged_scan(call, items, output, result))
CUB_ONE_PEER(staged_flat_map, u32, staged_flat_map(call, items, output))
CUB_ONE_PEER(staged_longest_run, u32, staged_longest_run(call, items, output))
CUB_ONE_PEER(staged_groups, u32, staged_groups(call, items, values, output, spare_values, result))

// Sorts by the lowest `bits` of the keys, and reduces by key.
template <class Key, class Value, class Keys> cudaError_t sort_and_sum(Call &call, int bits, Keys distinct, Value *sums) {
  Steps steps(call);
  Key *keys = steps.take<Key>(call.len);
  Value *values = steps.take<Value>(call.len);
  STEP(DeviceRadixSort::SortPairs, (Key *)call.items, keys, (Value *)call.values, values, u64(call.len), 0, bits);
  STEP(DeviceReduce::ReduceByKey, keys, distinct, values, sums, (u64 *)call.result, cuda::std::plus<>(), call.len);
  return steps.finish();
}

CUB_ONE_PEER(sum_by_bin, u32, sort_and_sum<u32>(call, cuda::std::bit_width(call.figure - 1), cuda::discard_iterator(), (f32 *)output))
CUB_ONE_PEER(sum_by_key, u32, sort_and_sum<u32>(call, 32, output, spare_values))
CUB_ONE_PEER(sum_by_key, i64, sort_and_sum<i64>(call, 64, output, spare_values))
CUB_ONE_PEER(float_sum_by_key, u32, sort_and_sum<u32>(call, 32, output, (f32 *)spare_values))
CUB_ONE_PEER(float_sum_by_key, i64, sort_and_sum<i64>(call, 64, output, (double *)spare_values))

// One thread writes the pairs of a row on the left, which is the quickest way while no key has many matches.
struct WritePairs {
  const u32 *firsts, *lasts, *rows;
  const u64 *starts;
  u64 *left_rows, *right_rows;
  __device__ void operator()(u32 row) const {
    u64 place = starts[row];
    for (u32 match = firsts[row]; match < lasts[row]; match++, place++) left_rows[place] = row, right_rows[place] = rows[match];
  }
};

struct MatchCount {
  const u32 *firsts, *lasts;
  __host__ __device__ u64 operator()(u32 row) const { return lasts[row] - firsts[row]; }
};

// The other outputs hold the intermediates, and are not compared.
THRUST_PEER(join, i64, {
  u32 right_len = len / 8, *firsts = (u32 *)output, *lasts = firsts + len;
  i64 *right = (i64 *)call->spare_values;
  u32 *rows = (u32 *)(right + right_len);
  u64 *starts = (u64 *)(call->scratch + call->scratch_bytes) - len;
  thrust::copy_n(policy, values, right_len, right);
  thrust::sequence(policy, rows, rows + right_len);
  thrust::stable_sort_by_key(policy, right, right + right_len, rows);
  thrust::lower_bound(policy, right, right + right_len, first, last, firsts);
  thrust::upper_bound(policy, right, right + right_len, first, last, lasts);
  auto counts = tabulated(MatchCount{firsts, lasts});
  thrust::exclusive_scan(policy, counts, counts + len, starts);
  thrust::for_each_n(policy, cuda::counting_iterator<u32>(0), len, WritePairs{firsts, lasts, rows, starts, call->indices, call->indices + len * call->figure});
})

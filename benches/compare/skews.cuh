// The peers of the sorts in skews.rs that peers.cu lacks. Thrust is left out, since it calls CUB for these.

#include <cuda_fp16.h>

using i32 = std::int32_t;
using i64 = std::int64_t;
using f16 = __half;
using f64 = double;

// A value is as aligned as its size allows, which helps CUB.
template <int BYTES> struct alignas(BYTES % 16 == 0 ? 16 : BYTES % 8 == 0 ? 8 : 4) WideValue {
  u32 words[BYTES / 4];
};

#define EXPORT_KEYS(T)                                                        \
  extern "C" int cub32_sort_##T(Call *call) { return cub_sort<T, u32>(*call); } \
  extern "C" int cub64_sort_##T(Call *call) { return cub_sort<T, u64>(*call); }

#define EXPORT_PAIRS(work, T, Value)                                                           \
  extern "C" int cub32_##work##_##T(Call *call) { return cub_sort_pairs<T, u32, Value>(*call); } \
  extern "C" int cub64_##work##_##T(Call *call) { return cub_sort_pairs<T, u64, Value>(*call); }

#define EXPORT_SORTS(T) EXPORT_KEYS(T) EXPORT_PAIRS(sort_pairs, T, u32) EXPORT_PAIRS(sort_pairs_8_bytes, T, u64)

EXPORT_SORTS(u8)
EXPORT_SORTS(f16)
EXPORT_SORTS(i32)
EXPORT_SORTS(i64)
EXPORT_SORTS(f64)
EXPORT_PAIRS(sort_pairs, f32, u32)
EXPORT_PAIRS(sort_pairs_8_bytes, f32, u64)
EXPORT_PAIRS(sort_pairs_8_bytes, u32, u64)
EXPORT_PAIRS(sort_pairs_8_bytes, u64, u64)
EXPORT_PAIRS(sort_pairs_12_bytes, i32, WideValue<12>)
EXPORT_PAIRS(sort_pairs_16_bytes, i32, WideValue<16>)
EXPORT_PAIRS(sort_pairs_24_bytes, i32, WideValue<24>)
EXPORT_PAIRS(sort_pairs_64_bytes, i32, WideValue<64>)

// The peers of the pipelines in gpu/mod.rs. Their structs are as aligned as their sizes allow, which helps CUB. Each
// functor is what a lambda would compile to, and serves both libraries.

struct Point {
  f32 x, y, z;
};

struct alignas(8) Bounds {
  Point low, high;
};

struct alignas(8) Entry {
  u32 flags;
  int layer;
};

struct alignas(8) Affine {
  u32 factor, term;
};

struct alignas(16) Particle {
  f32 place[3], velocity[3];
  u32 cell, id;
};

struct Saxpy {
  __host__ __device__ auto operator()(f32 x, f32 y) const { return fmaf(1.5f, x, y); }
};

struct Product {
  __host__ __device__ auto operator()(cuda::std::tuple<f32, f32> pair) const { return cuda::std::get<0>(pair) * cuda::std::get<1>(pair); }
};

struct Around {
  __host__ __device__ auto operator()(Point point) const { return Bounds{point, point}; }
};

struct Unite {
  __host__ __device__ auto operator()(Bounds a, Bounds b) const {
    return Bounds{{fminf(a.low.x, b.low.x), fminf(a.low.y, b.low.y), fminf(a.low.z, b.low.z)},
                  {fmaxf(a.high.x, b.high.x), fmaxf(a.high.y, b.high.y), fmaxf(a.high.z, b.high.z)}};
  }
};

const Bounds no_bounds = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

struct IsShown {
  __host__ __device__ auto operator()(Entry entry) const { return entry.flags != 0 && entry.layer >= 0; }
};

struct Compose {
  __host__ __device__ auto operator()(Affine a, Affine b) const { return Affine{a.factor * b.factor, a.term * b.factor + b.term}; }
};

struct IsInEarlierCell {
  __host__ __device__ auto operator()(const Particle &a, const Particle &b) const { return a.cell < b.cell; }
};

struct CellOf {
  __host__ __device__ cuda::std::tuple<u32 &> operator()(Particle &particle) const { return {particle.cell}; }
};

template <class T, class Count> cudaError_t cub_fused_saxpy(Call &call) {
  if (!call.scratch) return call.scratch_bytes = 0, cudaSuccess;
  return cub::DeviceTransform::Transform(cuda::std::make_tuple((T *)call.values, (T *)call.items), (T *)call.items, Count(call.len), Saxpy(), call.stream);
}

template <class T> cudaError_t thrust_fused_saxpy(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *y, T *) { thrust::transform(policy, (T *)call.values, (T *)call.values + call.len, y, y, Saxpy()); });
}

template <class T, class Count> cudaError_t cub_fused_dot(Call &call) {
  auto pairs = thrust::make_zip_iterator((T *)call.items, (T *)call.values);
  return cub::DeviceReduce::TransformReduce(call.scratch, call.scratch_bytes, pairs, (T *)call.result, Count(call.len), cuda::std::plus<>(), Product(), T(0), call.stream);
}

template <class T> cudaError_t thrust_fused_dot(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { *(T *)call.result = thrust::inner_product(policy, first, last, (T *)call.values, T(0)); });
}

template <class T, class Count> cudaError_t cub_fused_bounds(Call &call) {
  return cub::DeviceReduce::TransformReduce(call.scratch, call.scratch_bytes, (T *)call.items, (Bounds *)call.result, Count(call.len), Unite(), Around(), no_bounds, call.stream);
}

template <class T> cudaError_t thrust_fused_bounds(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) {
    Bounds bounds = thrust::transform_reduce(policy, first, last, Around(), no_bounds, Unite());
    memcpy(call.result, &bounds, sizeof bounds);
  });
}

template <class T, class Count> cudaError_t cub_fused_filter(Call &call) {
  return cub::DeviceSelect::If(call.scratch, call.scratch_bytes, (T *)call.items, (T *)call.output, (u64 *)call.result, Count(call.len), IsShown(), call.stream);
}

template <class T> cudaError_t thrust_fused_filter(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) {
    *(u64 *)call.result = thrust::copy_if(policy, first, last, (T *)call.output, IsShown()) - (T *)call.output;
  });
}

template <class T, class Count> cudaError_t cub_fused_scan(Call &call) {
  return cub::DeviceScan::InclusiveScan(call.scratch, call.scratch_bytes, (T *)call.items, (T *)call.output, Compose(), Count(call.len), call.stream);
}

template <class T> cudaError_t thrust_fused_scan(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { thrust::inclusive_scan(policy, first, last, (T *)call.output, Compose()); });
}

template <class T, class Count> cudaError_t cub_fused_sort(Call &call) {
  cub::DoubleBuffer<T> particles((T *)call.items, (T *)call.output);
  auto status = cub::DeviceRadixSort::SortKeys(call.scratch, call.scratch_bytes, particles, Count(call.len), CellOf(), call.stream);
  call.flipped = particles.selector;
  return status;
}

template <class T> cudaError_t thrust_fused_sort(Call &call) {
  return with_thrust<T>(call, [&](auto policy, T *first, T *last) { thrust::stable_sort(policy, first, last, IsInEarlierCell()); });
}

#define EXPORT_FUSED(work, T)                                                                    \
  extern "C" int cub32_fused_##work(Call *call) { return cub_fused_##work<T, u32>(*call); }      \
  extern "C" int cub64_fused_##work(Call *call) { return cub_fused_##work<T, u64>(*call); }      \
  extern "C" int thrust_fused_##work(Call *call) { return thrust_fused_##work<T>(*call); }

EXPORT_FUSED(saxpy, f32)
EXPORT_FUSED(dot, f32)
EXPORT_FUSED(bounds, Point)
EXPORT_FUSED(filter, Entry)
EXPORT_FUSED(scan, Affine)
EXPORT_FUSED(sort, Particle)

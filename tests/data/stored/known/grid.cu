#include <cassert>
constexpr int kBlock = 256;

__global__ void guarded(float *y, const float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += x[i];
}
void floor_grid(float *y, const float *x, int n) {
  guarded<<<n / kBlock, kBlock>>>(y, x, n);
}
void ceil_grid(float *y, const float *x, int n) {
  guarded<<<(n + kBlock - 1) / kBlock, kBlock>>>(y, x, n);
}
void mixed_blocks(float *y, const float *x, int n) {
  guarded<<<(n + kBlock - 1) / kBlock, 128>>>(y, x, n);
}

__global__ void bare(float *y, const float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}
void ceil_grid_bare(float *y, const float *x, int n) { bare<<<(n + kBlock - 1) / kBlock, kBlock>>>(y, x); }

__global__ void whole_blocks(float *y, const float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}
void divisible(float *y, const float *x, int n) {
  assert(n % kBlock == 0);
  whole_blocks<<<n / kBlock, kBlock>>>(y, x);
}

__global__ void looping(float *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = 0.f;
}
void any_grid(float *y, int n) { looping<<<n / kBlock + 1, kBlock>>>(y, n); }


__global__ void clear_page(float *pool, const int *pages, int page_size) {
  int64_t start = pages[blockIdx.x] * page_size;
  for (int i = threadIdx.x; i < page_size; i += blockDim.x) pool[start + i] = 0.f;
}
int *make_histogram(int bins) {
  int *counts;
  cudaMalloc(&counts, bins * sizeof(int));
  cudaMemset(counts, 0, bins);
  return counts;
}

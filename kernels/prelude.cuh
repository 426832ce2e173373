// What device code takes for granted, for each compiler that a probe goes through.

#if !defined(__CUDACC_RTC__)
#include <algorithm>
#include <cassert>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>
#else
#include <cuda/std/cassert>
#include <cuda/std/cstdint>
using cuda::std::int16_t, cuda::std::int32_t, cuda::std::int64_t, cuda::std::int8_t;
using cuda::std::uint16_t, cuda::std::uint32_t, cuda::std::uint64_t, cuda::std::uint8_t;
#endif

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
// A law may name private members. A host compiler has a flag for that.
#define private public
#define protected public
#else
// ADDRLINT_HOST_DEVICE
using std::max, std::min;
static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim = {32, 1, 1}, gridDim = {1, 1, 1};
constexpr int warpSize = 32;
inline void __syncthreads() {}
inline void __syncwarp(unsigned = 0) {}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned long long bytes = 1ull * high << 32 | low;
  unsigned picked = 0;
  for (int at = 0; at < 4; ++at) picked |= unsigned(bytes >> 8 * (selectors >> 4 * at & 7) & 255) << 8 * at;
  return picked;
}
#endif

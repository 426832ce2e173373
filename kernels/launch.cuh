// Calls a user's kernel from an entry of our own, which makes its arguments. The kernel becomes a device function.

#if defined(__CUDACC_RTC__)
#include <cuda/std/cassert>
#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstdint>
using cuda::std::int16_t, cuda::std::int32_t, cuda::std::int64_t, cuda::std::int8_t, cuda::std::uintptr_t;
using cuda::std::uint16_t, cuda::std::uint32_t, cuda::std::uint64_t, cuda::std::uint8_t;
using uint = unsigned;
#define INFINITY __int_as_float(0x7f800000)
#if ADDRLINT_USES_STD
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
namespace std {
using namespace cuda::std;
template <typename T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <typename T> constexpr T min(T a, T b) { return b < a ? b : a; }
}
#endif
#else
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <math.h>
#endif

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#define ADDRLINT_ENTRY(threads) extern "C" __attribute__((global)) __attribute__((launch_bounds(threads)))
#define ADDRLINT_DYNAMIC_SHARED(name, ...) extern __shared__ __VA_ARGS__ name[]
#endif
// ADDRLINT_HOST_THREADS
// ADDRLINT_TOOLKIT_HEADERS

#undef __global__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__ __device__
#define __launch_bounds__(...)
#define __grid_constant__

namespace addrlint {

template <typename T> struct Bare { using Type = T; };
template <typename T> struct Bare<T const> : Bare<T> {};
template <typename T> struct Bare<T &> : Bare<T> {};

// A kernel's parameter, all zero. No constructor runs, since that may be host code.
template <int kIndex, typename Kernel> struct Parameter;
template <int kIndex, typename First, typename... Rest>
struct Parameter<kIndex, void (*)(First, Rest...)> : Parameter<kIndex - 1, void (*)(Rest...)> {};
template <typename First, typename... Rest> struct Parameter<0, void (*)(First, Rest...)> {
  using Type = typename Bare<First>::Type;
  alignas(Type) char bytes[sizeof(Type)] = {};
  __device__ Type &operator*() { return *reinterpret_cast<Type *>(bytes); }
};

// The value goes through memory, so that the compiler cannot fold it into the kernel.
template <typename T> __device__ void set(T const &target, long long value) {
  long long volatile hidden = value;
  T made = (T)hidden;
  memcpy((void *)&target, (void const *)&made, sizeof(T));
}

template <typename T> __device__ void point(T const &target, char *address) {
  static_assert(sizeof(T) == sizeof(address), "the argument is not a plain pointer");
  memcpy((void *)&target, &address, sizeof(T));
}

// A factor that is neither 0 nor 1 changes what it is applied to. What is no number stays zero.
template <typename T> __device__ auto set_any(T &target, int) -> decltype(void(target = T(0.75f)), void(float(target))) {
  target = T(0.75f);
}
template <typename T> __device__ void set_any(T &, long) {}

template <typename Index> __device__ bool is(Index index, unsigned x, unsigned y, unsigned z) {
  return index.x == x && index.y == y && index.z == z;
}

// Lends the first block's dynamic shared memory the bytes at `mirror`, and puts them back when its last thread ends.
struct Mirrored {
  char *mirror;
  int bytes;

  __device__ static char *shared() {
    ADDRLINT_DYNAMIC_SHARED(addrlint_shared, __align__(16) char);
    return addrlint_shared;
  }

  __device__ static unsigned &running() {
    __shared__ unsigned count;
    return count;
  }

  __device__ Mirrored(char *mirror, int bytes) : mirror(mirror), bytes(is(blockIdx, 0, 0, 0) ? bytes : 0) {
    if (is(threadIdx, 0, 0, 0)) {
      running() = blockDim.x * blockDim.y * blockDim.z;
      memcpy(shared(), mirror, this->bytes);
    }
    __syncthreads();
  }

  __device__ ~Mirrored() {
    __threadfence_block();
    if (atomicSub(&running(), 1u) == 1) memcpy(mirror, shared(), bytes);
  }
};

}  // namespace addrlint

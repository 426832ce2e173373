// What device code takes for granted of CUDA, for one thread on the host.
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#else
#define __host__
#define __device__
#define __global__
#define __constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
struct uint3 { unsigned x, y, z; };
struct dim3 { unsigned x = 1, y = 1, z = 1; };
#define ADDRLINT_VECTORS(name, T)                                   \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }        \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
ADDRLINT_VECTORS(float, float)
ADDRLINT_VECTORS(double, double)
ADDRLINT_VECTORS(int, int)
ADDRLINT_VECTORS(uint, unsigned)
ADDRLINT_VECTORS(short, short)
ADDRLINT_VECTORS(uchar, unsigned char)
#endif
#undef __shared__
#define __shared__ thread_local

inline void __threadfence() {}
inline void __threadfence_block() {}
#define ADDRLINT_ATOMIC(name, result) \
  template <typename T, typename U> T name(T *address, U value) { T old = *address; *address = result; return old; }
ADDRLINT_ATOMIC(atomicAdd, old + T(value))
ADDRLINT_ATOMIC(atomicSub, old - T(value))
ADDRLINT_ATOMIC(atomicMax, std::max(old, T(value)))
ADDRLINT_ATOMIC(atomicMin, std::min(old, T(value)))
ADDRLINT_ATOMIC(atomicAnd, old & value)
ADDRLINT_ATOMIC(atomicXor, old ^ value)
ADDRLINT_ATOMIC(atomicOr, old | value)
ADDRLINT_ATOMIC(atomicExch, value)
template <typename T> T __ldg(T const *address) { return *address; }

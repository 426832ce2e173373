// For routes that one thread runs, at the coordinates that their inputs give, with other memory beside the buffer.

#if ADDRLINT_LANE_STEP == 1
#define ADDRLINT_STATIC static
#else
#define ADDRLINT_STATIC static __device__
#endif

ADDRLINT_STATIC uint3 addrlint_threadIdx, addrlint_blockIdx, addrlint_blockDim = {32, 1, 1}, addrlint_gridDim = {1, 1, 1};
#define threadIdx addrlint_threadIdx
#define blockIdx addrlint_blockIdx
#define blockDim addrlint_blockDim
#define gridDim addrlint_gridDim
#define __syncthreads() ((void)0)
#define __syncwarp(...) ((void)0)

namespace addrlint {

// While it lives, an array stands for some bytes of the window or of the fragment.
struct Mirror {
  unsigned char *array, *outside;
  unsigned long long size;
  ADDRLINT_FN Mirror(void const volatile *own, void const volatile *other, unsigned long long bytes)
      : array((unsigned char *)own), outside((unsigned char *)other), size(bytes) {
    for (unsigned long long at = 0; at < size; ++at) array[at] = outside[at];
  }
  ADDRLINT_FN ~Mirror() {
    for (unsigned long long at = 0; at < size; ++at) outside[at] = array[at];
  }
};

constexpr int kSpares = 8, kSpareWords = 1 << 19, kTableEntries = 1 << 14;
struct alignas(1024) Spare { long long words[kSpareWords]; };
ADDRLINT_STATIC Spare spares[kSpares + 1];

}  // namespace addrlint

#define ADDRLINT_JOIN(first, second) first##second
#define ADDRLINT_MIRROR(line) ADDRLINT_JOIN(addrlint_mirror_, line)
#define addrlint_alias(...) addrlint::Mirror ADDRLINT_MIRROR(__LINE__)(__VA_ARGS__)

// Memory that no law is about. It starts with factors that keep a scaled value from vanishing.
ADDRLINT_FN inline void *addrlint_other(int number) {
  long long *start = addrlint::spares[number % addrlint::kSpares].words + 1024;
  if (!start[-1]) for (int at = -1; at < addrlint::kTableEntries; ++at) start[at] = 0x3f3f3f3f3f3f3f3f;
  return start;
}

// The indices that the evaluator takes such a table to hold.
ADDRLINT_FN inline void *addrlint_table(int number, int entry_bytes) {
  long long *start = addrlint::spares[number % addrlint::kSpares].words + 1024;
  for (int at = 0; !start[-1] && at < addrlint::kTableEntries; ++at) {
    if (entry_bytes == 8) start[at] = at * (number + 2) + 1;
    else reinterpret_cast<int *>(start)[at] = at * (number + 2) + 1;
  }
  start[-1] = 1;
  return start;
}

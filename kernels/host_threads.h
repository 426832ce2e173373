// CUDA's threads on the host. Blocks run one after another, and so do their threads, unless those wait for each other:
// then each has a stack of its own, and runs until it reaches a barrier or a warp's exchange.
#if !defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include <sys/mman.h>
#include <ucontext.h>

// ADDRLINT_HOST_DEVICE
#define ADDRLINT_ENTRY(threads) extern "C"
#define ADDRLINT_DYNAMIC_SHARED(name, ...) __VA_ARGS__ *name = (decltype(name))addrlint::dynamic_shared

static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace addrlint {

enum State { kReady, kAtWarp, kAtBlock, kDone };
constexpr int kMaxThreads = 1024, kStackBytes = 256 << 10;

alignas(1024) static char dynamic_shared[1 << 20];
static struct { ucontext_t context; State state; long long offer; } threads[kMaxThreads];
static ucontext_t scheduler;
static int current, thread_count;
static void (*entry)(char *);
static char *memory;

inline char *reserve(unsigned long long bytes) {
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char *>(start);
}

inline void wait(State state) {
  if (!ADDRLINT_WAITS) return;
  threads[current].state = state;
  swapcontext(&threads[current].context, &scheduler);
}

inline void become(int thread) {
  current = thread;
  threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

inline void run_block() {
  if (!ADDRLINT_WAITS) {
    for (int thread = 0; thread < thread_count; ++thread) become(thread), entry(memory);
    return;
  }
  static char *stacks = reserve(1ull * kMaxThreads * kStackBytes);
  for (int thread = 0; thread < thread_count; ++thread) {
    ucontext_t &context = threads[thread].context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks + 1ull * thread * kStackBytes;
    context.uc_stack.ss_size = kStackBytes;
    makecontext(&context, [] { entry(memory), wait(kDone); }, 0);
    threads[thread].state = kReady;
  }
  // A barrier opens only when no warp has anything left to do.
  for (State next = kReady; next != kDone;) {
    State least = kDone;
    for (int thread = 0; thread < thread_count; ++thread) {
      if (threads[thread].state == next) become(thread), swapcontext(&scheduler, &threads[thread].context);
      least = std::min(least, threads[thread].state);
    }
    next = least;
  }
}

// Every lane offers a value, and then looks at the others' through `pick`.
template <typename T, typename Pick> auto exchange(T value, Pick pick) {
  static_assert(sizeof(T) <= 8);
  memcpy(&threads[current].offer, &value, sizeof(T));
  wait(kAtWarp);
  auto picked = pick([&](int lane) {
    T theirs = value;
    int thread = current / 32 * 32 + lane;
    if (thread < thread_count) memcpy(&theirs, &threads[thread].offer, sizeof(T));
    return theirs;
  });
  wait(kAtWarp);
  return picked;
}

// `lane` counts within the caller's group of `width` lanes. One outside it stands for the caller's own.
template <typename T> T shuffle(T value, int lane, int width) {
  int first = current % 32 / width * width;
  return exchange(value, [&](auto of) { return lane < 0 || lane >= width ? value : of(first + lane); });
}

}  // namespace addrlint

extern "C" char *addrlint_reserve(unsigned long long bytes) { return addrlint::reserve(bytes); }

// `sizes` holds the grid and the block, and then the first block to run and the one past the last.
extern "C" void addrlint_run(void (*entry)(char *), char *memory, unsigned const *sizes) {
  gridDim = {sizes[0], sizes[1], sizes[2]};
  blockDim = {sizes[3], sizes[4], sizes[5]};
  addrlint::entry = entry;
  addrlint::memory = memory;
  addrlint::thread_count = blockDim.x * blockDim.y * blockDim.z;
  for (blockIdx.z = sizes[8]; blockIdx.z < sizes[11]; ++blockIdx.z)
    for (blockIdx.y = sizes[7]; blockIdx.y < sizes[10]; ++blockIdx.y)
      for (blockIdx.x = sizes[6]; blockIdx.x < sizes[9]; ++blockIdx.x) addrlint::run_block();
}

inline void __syncthreads() { addrlint::wait(addrlint::kAtBlock); }
inline void __syncwarp(unsigned = 0) { addrlint::wait(addrlint::kAtWarp); }
template <typename T> T __shfl_sync(unsigned, T value, int lane, int width = 32) {
  return addrlint::shuffle(value, lane % width, width);
}
template <typename T> T __shfl_xor_sync(unsigned, T value, int bits, int width = 32) {
  return addrlint::shuffle(value, addrlint::current % width ^ bits, width);
}
template <typename T> T __shfl_down_sync(unsigned, T value, int by, int width = 32) {
  return addrlint::shuffle(value, addrlint::current % width + by, width);
}
template <typename T> T __shfl_up_sync(unsigned, T value, int by, int width = 32) {
  return addrlint::shuffle(value, addrlint::current % width - by, width);
}

template <typename A, typename B> auto min(A a, B b) { return b < a ? b : a; }
template <typename A, typename B> auto max(A a, B b) { return a < b ? b : a; }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
#define __expf expf
#define __logf logf
#define __fdividef(a, b) (float(a) / float(b))
#endif

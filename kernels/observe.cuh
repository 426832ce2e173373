// Observes which bytes a route touches, for every lane of a warp and every byte of its fragment.
//
// Nothing here knows how the class computes an address. A load is observed by filling memory with its own positions
// and reading them back from the fragment. A store is observed the other way round. A byte holds only a quarter of a
// position, so each takes four passes, which works for any element type.

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#define ADDRLINT_FN __device__
#define ADDRLINT_FIRST_LANE int(threadIdx.x)
#define ADDRLINT_LANE_STEP 32
#define ADDRLINT_SYNC() __syncthreads()
#define ADDRLINT_BECOME(lane)
#else
// On the host, one thread takes the lanes in turn.
#define ADDRLINT_FN
#define ADDRLINT_FIRST_LANE 0
#define ADDRLINT_LANE_STEP 1
#define ADDRLINT_BECOME(lane) threadIdx.x = lane
#define ADDRLINT_SYNC()
#endif

#define ADDRLINT_EACH(index, count) for (int index = ADDRLINT_FIRST_LANE; index < (count); index += ADDRLINT_LANE_STEP)

namespace addrlint {

constexpr int kLanes = 32;
constexpr int kSlots = 2048;
constexpr int kUntouched = -2147483647 - 1;

struct Observation {
  // How many bytes further the law expects the left route to reach.
  long long moves;
  // Whether each route wrote to memory, and whether it computed with the data, which hides where that came from.
  int stored[2], computed[2];
  // For each route, lane and byte of the fragment, the distance from the buffer's start.
  int address[2][kLanes][kSlots];
};

struct TouchLog {
  unsigned char const *base;
  int *address;
  int used;
};

#if ADDRLINT_LANE_STEP == 1
static TouchLog touch_logs[1];
#else
static __device__ TouchLog touch_logs[kLanes];
#endif

// An index below 2^25, plus one, under seven check bits. Data that a route computes with fails the check.
ADDRLINT_FN inline unsigned encode(unsigned index) { return (index + 1) | ((index + 1) * 2654435761u >> 25 << 25); }

ADDRLINT_FN inline int decode(unsigned code) {
  unsigned index = (code & 0x1ffffff) - 1;
  return code != 0 && encode(index) == code ? int(index) : -1;
}

// Builds an input such as a coordinate from its integers.
template <typename T, typename Part, int Count>
ADDRLINT_FN T from_parts(Part const (&parts)[Count]) {
  static_assert(sizeof(T) == sizeof(parts), "an input is made of integers of one size");
  T made;
  for (unsigned at = 0; at < sizeof(T); ++at) {
    reinterpret_cast<unsigned char *>(&made)[at] = reinterpret_cast<unsigned char const *>(parts)[at];
  }
  return made;
}

// `memory` is the window from `Case::kStart`, and `codes` has a word for each of its bytes.
template <typename Case, int Side>
ADDRLINT_FN void observe_route(unsigned char *memory, unsigned *codes, Observation *out) {
  constexpr int kBytes = Case::kFragmentBytes < kSlots ? Case::kFragmentBytes : kSlots;
  // A route may overrun its fragment, so that has a red zone on each side.
  constexpr int kRedZone = 1024;
  alignas(128) unsigned char room[2 * kRedZone + Case::kFragmentBytes];
  unsigned char *fragment = room + kRedZone, *base = memory - Case::kStart;
  for (int at = kBytes; at < Case::kFragmentBytes; ++at) fragment[at] = 0;
  int(*address)[kSlots] = out->address[Side];

  ADDRLINT_EACH(at, kLanes * kSlots) address[at / kSlots][at % kSlots] = kUntouched;
  ADDRLINT_EACH(at, Case::kSize) codes[at] = 0;
  out->stored[Side] = out->computed[Side] = 0;
  unsigned *loaded = codes + Case::kSize;
  ADDRLINT_EACH(at, kLanes * kSlots) loaded[at] = 0;

#pragma nounroll
  for (int pass = 0; pass < 8; ++pass) {
    bool loading = pass < 4;
    int shift = 8 * (pass % 4);
    ADDRLINT_SYNC();
    ADDRLINT_EACH(at, Case::kSize) memory[at] = loading ? encode(at) >> shift : 0;
    ADDRLINT_SYNC();
    ADDRLINT_EACH(lane, Case::kProbeThreads) {
      for (int at = 0; at < kBytes; ++at) fragment[at] = loading ? 0 : encode(lane * kSlots + at) >> shift;
      ADDRLINT_BECOME(lane);
      touch_logs[ADDRLINT_FIRST_LANE] = TouchLog{base, address[lane], 0};
      // The route reaches these bytes through other types, and the compiler must not reorder that.
      asm volatile("" ::: "memory");
      long long moves = Side == 0 ? Case::left(base, fragment, lane) : Case::right(base, fragment, lane);
      asm volatile("" ::: "memory");
      if (Side == 0 && lane == 0) out->moves = moves;
      for (int at = 0; loading && at < kBytes; ++at) loaded[lane * kSlots + at] |= unsigned(fragment[at]) << shift;
    }
    ADDRLINT_SYNC();
    if (!loading) ADDRLINT_EACH(at, Case::kSize) codes[at] |= unsigned(memory[at]) << shift;
  }

  ADDRLINT_SYNC();
  ADDRLINT_EACH(slot, kLanes * kSlots) {
    int position = decode(loaded[slot]);
    if (position >= 0) address[slot / kSlots][slot % kSlots] = position + Case::kStart;
    else if (loaded[slot]) out->computed[Side] = 1;
  }
  ADDRLINT_EACH(position, Case::kSize) {
    int slot = decode(codes[position]);
    if (slot >= 0 && slot < kLanes * kSlots) address[slot / kSlots][slot % kSlots] = position + Case::kStart;
    else if (codes[position]) out->computed[Side] = 1;
    if (codes[position]) out->stored[Side] = 1;
  }
  ADDRLINT_SYNC();
}

// Observes only which bytes one thread's route touches, in order of address. That works for data that is converted too.
// It has written what changes in memory, and it has read what changes the fragment when it is changed.
template <typename Case, int Side>
ADDRLINT_FN void observe_footprint(unsigned char *memory, unsigned *touched, Observation *out) {
  constexpr unsigned char kLarge = 0x47;
  alignas(128) unsigned char fragment[Case::kFragmentBytes + 1024];
  auto fill = [](unsigned char *bytes, int count, unsigned char byte) { for (int at = 0; at < count; ++at) bytes[at] = byte; };
  auto run = [&](unsigned char byte) {
    fill(fragment, Case::kFragmentBytes, byte);
    asm volatile("" ::: "memory");
    Side == 0 ? Case::left(memory - Case::kStart, fragment, 0) : Case::right(memory - Case::kStart, fragment, 0);
    asm volatile("" ::: "memory");
    unsigned long long hash = 0;
    for (int at = 0; at < Case::kFragmentBytes; ++at) hash = hash * 1099511628211ull + fragment[at];
    return hash;
  };
  for (int at = 0; at < Case::kSize; ++at) touched[at] = 0;
  bool writes = false;
  for (int background = 0x00; background <= 0xff; background += 0xff) {
    fill(memory, Case::kSize, background);
    run(kLarge);
    for (int at = 0; at < Case::kSize; ++at) if (memory[at] != background) writes = touched[at / Case::kProbeGrain] = true;
  }
  fill(memory, Case::kSize, 0);
  unsigned long long quiet = run(0);
  // A stretch that changes nothing is skipped, and the next is twice as long.
  for (int at = 0, length = Case::kProbeGrain; !writes && at < Case::kSize;) {
    while (at + length > Case::kSize) length /= 2;
    fill(memory + at, length, kLarge);
    bool matters = run(0) != quiet;
    fill(memory + at, length, 0);
    if (matters && length > Case::kProbeGrain) length /= 2;
    else touched[at / Case::kProbeGrain] = matters, at += length, length *= matters ? 1 : 2;
  }
  int *address = out->address[Side][0], count = 0;
  for (int at = 0; at < Case::kSize && count < kSlots; ++at) if (touched[at / Case::kProbeGrain]) address[count++] = at + Case::kStart;
  while (count < kLanes * kSlots) address[count++] = kUntouched;
  out->moves = out->stored[Side] = out->computed[Side] = 0;
}

// How much `scratch` must hold. Swizzles XOR low address bits, so the window is aligned to 1024 bytes.
constexpr unsigned long long scratch_bytes(int window) { return 1024 + 5ull * window + 4 * kLanes * kSlots; }

ADDRLINT_FN inline unsigned char *aligned(unsigned char *pointer) {
  return pointer + (1024 - reinterpret_cast<unsigned long long>(pointer) % 1024) % 1024;
}

// `shared` is the window's place if it is in shared memory, or null.
template <typename Case>
ADDRLINT_FN void observe(unsigned char *scratch, unsigned char *shared, Observation *out) {
  scratch = aligned(scratch);
  unsigned char *memory = shared ? aligned(shared) : scratch;
  unsigned *codes = reinterpret_cast<unsigned *>(scratch + Case::kSize);
  if constexpr (Case::kProbeGrain == 0) {
    observe_route<Case, 0>(memory, codes, out);
    observe_route<Case, 1>(memory, codes, out);
  } else if (ADDRLINT_FIRST_LANE == 0) {
    observe_footprint<Case, 0>(memory, codes, out);
    observe_footprint<Case, 1>(memory, codes, out);
  }
}

}  // namespace addrlint

// Counts a pointer that a method returns as an access, into the next free slots.
template <typename T>
ADDRLINT_FN void addrlint_touch(T const *pointer) {
  addrlint::TouchLog &log = addrlint::touch_logs[ADDRLINT_FIRST_LANE];
  long long offset = reinterpret_cast<unsigned char const *>(pointer) - log.base;
  for (int at = 0; at < int(sizeof(T)); ++at, ++log.used) {
    if (pointer && log.used < addrlint::kSlots) log.address[log.used] = int(offset + at);
  }
}

#if ADDRLINT_LANE_STEP == 32
#define ADDRLINT_ENTRY(name, Case)                                                                      \
  extern "C" __global__ void name(unsigned char *scratch, addrlint::Observation *out) {                 \
    extern __shared__ unsigned char addrlint_shared[];                                                  \
    addrlint::observe<Case>(scratch, Case::kShared ? addrlint_shared : nullptr, out);                   \
  }
#else
#define ADDRLINT_ENTRY(name, Case) \
  void name(unsigned char *scratch, addrlint::Observation *out) { addrlint::observe<Case>(scratch, nullptr, out); }
#endif

// Runs the witness and then the control, and prints the elements that are missed or out of place. Exits with 1 if any are.

#include <vector>

namespace addrlint {

using Bytes = std::vector<unsigned char>;

struct Bench {
  Job const &job;
  char *memory = nullptr;

#if defined(__CUDACC__)
  static void check(cudaError_t error) {
    if (error) std::printf("CUDA error: %s\n", cudaGetErrorString(error)), std::exit(error == cudaErrorMisalignedAddress ? 1 : 2);
  }
  void open() { check(cudaMalloc(&memory, job.size)); }
  void copy(void *to, void const *from, long long bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); }
  void launch() {
    unsigned const *sizes = job.sizes;
    void *arguments[] = {&memory};
    if (!sizes[0] || !sizes[1] || !sizes[2]) return;
    check(cudaFuncSetAttribute(job.entry, cudaFuncAttributeMaxDynamicSharedMemorySize, job.shared));
    check(cudaLaunchKernel(job.entry, dim3(sizes[0], sizes[1], sizes[2]), dim3(sizes[3], sizes[4], sizes[5]), arguments, job.shared));
  }
#else
  void open() { if (!(memory = addrlint_reserve(job.size))) std::perror("mmap"), std::exit(2); }
  void copy(void *to, void const *from, long long bytes) { std::memcpy(to, from, bytes); }
  void launch() { addrlint_run(job.entry, memory, job.sizes); }
#endif

  // Finite numbers in every floating-point format, which differ from place to place and from family to family.
  static unsigned char code(long long address, int family) {
    static unsigned char const high[] = {0x3f, 0x40, 0xc0};
    return address % 2 ? high[family] : (family ? 0 : 0x80) | ((unsigned(address / 2) * 2654435761u >> 13) + 37 * family) % 128;
  }

  // The spans, one after another.
  Bytes image(int watched_family) {
    Bytes bytes;
    for (Span span : job.spans)
      for (long long at = span.start; at < span.end; ++at)
        bytes.push_back(span.size ? span.constant >> 8 * (at % span.size) : code(at, span.watched ? watched_family : 0));
    return bytes;
  }

  long long place(long long address) {
    long long before = 0;
    for (Span span : job.spans) before += std::max(0ll, std::min(address, span.end) - span.start);
    return before;
  }

  Bytes run(Bytes bytes) {
    for (Span span : job.spans) copy(memory + span.start, &bytes[place(span.start)], span.end - span.start);
    launch();
    for (Span span : job.spans) copy(&bytes[place(span.start)], memory + span.start, span.end - span.start);
    return bytes;
  }

  // An element is written if it changes, and read if changing it changes anything else.
  std::vector<bool> touched() {
    std::vector<bool> seen(job.cells.size());
    for (int family = 1; family < 3; ++family) {
      Bytes const before = image(job.writes ? family : 0), after = run(before);
      for (size_t index = 0; index < seen.size(); ++index) {
        long long address = job.origin + job.cells[index].element * job.width, at = place(address);
        if (job.writes && std::memcmp(&before[at], &after[at], job.width)) seen[index] = true;
        if (!job.reads || seen[index]) continue;
        Bytes changed = before;
        for (int byte = 0; byte < job.width; ++byte) changed[at + byte] = code(address + byte, job.writes ? 0 : family);
        changed = run(changed);
        std::memcpy(&changed[at], &after[at], job.width);
        seen[index] = changed != after;
      }
    }
    return seen;
  }
};

}  // namespace addrlint

int main() {
  int status = 0;
  for (addrlint::Job const &job : addrlint::jobs) {
    addrlint::Bench bench{job};
    bench.open();
    std::vector<bool> touched = bench.touched();
    int wrong[2] = {};
    for (size_t index = 0; index < touched.size(); ++index) {
      addrlint::Cell cell = job.cells[index];
      if (touched[index] != cell.due && ++wrong[cell.due] <= 4)
        std::printf("element %lld is %s\n", cell.element, cell.due ? "missed" : "touched, and should not be");
    }
    std::printf("%s: %d missed, %d out of place\n", job.name, wrong[1], wrong[0]);
    status |= wrong[0] + wrong[1] > 0;
  }
  return status;
}

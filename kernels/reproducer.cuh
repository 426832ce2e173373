// Runs the witness and then the control, and prints where the routes differ. Exits with 1 if they do.

static void run_case(int index, addrlint::Observation *observation) {
  unsigned long long bytes = addrlint::scratch_bytes(addrlint_cases[index].window);
#if defined(__CUDACC__)
  unsigned char *scratch;
  addrlint::Observation *out;
  int shared = addrlint_cases[index].shared ? addrlint_cases[index].window + 1024 : 0;
  cudaMalloc(&scratch, bytes);
  cudaMalloc(&out, sizeof(*out));
  cudaFuncSetAttribute(addrlint_cases[index].run, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
  addrlint_cases[index].run<<<1, addrlint::kLanes, shared>>>(scratch, out);
  cudaMemcpy(observation, out, sizeof(*out), cudaMemcpyDeviceToHost);
  if (cudaError_t error = cudaGetLastError()) {
    std::printf("CUDA error: %s\n", cudaGetErrorString(error));
    std::exit(2);
  }
#else
  std::vector<unsigned char> scratch(bytes);
  addrlint_cases[index].run(scratch.data(), observation);
#endif
}

int main() {
  char const *const names[] = {"witness", "control"};
  std::vector<addrlint::Observation> seen(1);
  int status = 0;
  for (int index = 0; index < 2; ++index) {
    run_case(index, seen.data());
    int differing = 0, unmatched = 0;
    for (int lane = 0; lane < addrlint::kLanes; ++lane) {
      long long previous = 0;
      for (int slot = 0; slot < addrlint::kSlots; ++slot) {
        int actual = seen[0].address[0][lane][slot], other = seen[0].address[1][lane][slot];
        long long expected = other + seen[0].moves;
        if (actual == addrlint::kUntouched || other == addrlint::kUntouched) {
          unmatched += actual != other && addrlint_cases[index].same_slots;
          continue;
        }
        bool continues = slot % 16 != 0 && actual == previous + 1;
        previous = actual;
        if (actual != expected && !continues && ++differing <= 8) {
          std::printf("thread %2d, fragment byte %3d: expected byte %lld, actual byte %d\n", lane, slot, expected, actual);
        }
      }
    }
    std::printf("%s: %d accesses differ, and %d fragment bytes are served by one route only\n", names[index], differing, unmatched);
    status |= differing + unmatched > 0;
  }
  return status;
}

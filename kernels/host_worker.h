// Runs a probe's cases on the host, from the one that the first argument numbers, and writes `<number>.out` for each.

int main(int, char **arguments) {
  int const count = sizeof(addrlint_cases) / sizeof(addrlint_cases[0]);
  for (int index = std::atoi(arguments[1]); index < count; ++index) {
    std::vector<unsigned char> scratch(addrlint::scratch_bytes(addrlint_cases[index].window));
    std::vector<addrlint::Observation> observation(1);
    addrlint_cases[index].run(scratch.data(), observation.data());
    std::FILE *file = std::fopen("partial", "wb");
    if (!file || std::fwrite(observation.data(), sizeof(observation[0]), 1, file) != 1 || std::fclose(file)) return 3;
    if (std::rename("partial", (std::to_string(index) + ".out").c_str())) return 3;
  }
}

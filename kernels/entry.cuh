#include <cuda_runtime.h>

namespace reproducer {

// Becomes a number or a pointer, whichever the function takes.
struct Any {
  long long value;

  template <typename T>
  operator T() const {
    return (T)value;
  }

  // Zeros that the host and the device can both reach.
  static Any buffer(long long bytes) {
    void *memory = nullptr;
    cudaMallocManaged(&memory, bytes);
    cudaMemset(memory, 0, bytes);
    cudaDeviceSynchronize();
    return Any{(long long)memory};
  }
};

}  // namespace reproducer

// Scales rows in vectors of four. It is called from `ops.py`, and checks next to nothing itself.
#include <torch/extension.h>

__global__ void scale_kernel(float4 *out, const float4 *x, const float *gains, int vectors) {
  int64_t at = int64_t(blockIdx.y) * vectors + threadIdx.x;
  if (threadIdx.x >= vectors) return;
  float4 value = x[at];
  value.x *= gains[blockIdx.y];
  out[at] = value;
}

void scale_rows(torch::Tensor out, torch::Tensor x, torch::Tensor gains) {
  int rows = x.size(0), width = x.size(1);
  scale_kernel<<<dim3(1, rows), 256>>>((float4 *)out.data_ptr<float>(), (float4 *)x.data_ptr<float>(), gains.data_ptr<float>(), width / 4);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scale", &scale_rows, "Scales each row"); }

__global__ void halve(float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] *= 0.5f;
}
void launch_halve(float *y, int n) {
  halve<<<n / 256, 256>>>(y, n);
}

// Solves for data that a kernel writes on the caller's own stream, with no wait in between.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <sketchfit/sketchfit.h>

constexpr int64_t rows = 1 << 22, cols = 8;

// Column j holds cos(j t), and b is their sum with coefficients 1, 2, 3 and so on.
__global__ void generate(double *a, double *b) {
  int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  double sum = 0;
  for (int64_t j = 0; j < cols; j++) {
    a[i + j * rows] = cospi(static_cast<double>(i * j) / rows);
    sum += static_cast<double>(j + 1) * a[i + j * rows];
  }
  b[i] = sum;
}

static void require(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(1);
}

int main() {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::puts("There is no GPU.");
    return 77;
  }
  cudaStream_t stream;
  double *data, coefficients[cols];
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  require(cudaMalloc(&data, rows * (cols + 1) * sizeof(double)));
  generate<<<rows / 256, 256, 0, stream>>>(data, data + rows * cols);
  require(cudaGetLastError());

  skf_matrix a = skf_view(data, rows, cols, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix b = skf_view(data + rows * cols, rows, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix x = skf_view(coefficients, cols, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  a.memory = b.memory = SKF_DEVICE;
  skf_context_options options = {};
  options.size = sizeof options;
  options.stream = stream;
  skf_context *ctx;
  skf_status status = skf_context_create(&options, &ctx);
  if (status == SKF_OK) status = skf_lstsq(ctx, &a, &b, nullptr, &x, nullptr);

  bool right = skf_has_answer(status);
  if (!right) std::fprintf(stderr, "%s\n", skf_message(ctx));
  for (int64_t j = 0; j < cols && right; j++) {
    std::printf("%.15g\n", coefficients[j]);
    right = std::fabs(coefficients[j] - static_cast<double>(j + 1)) < 1e-12;
  }
  skf_context_destroy(ctx);
  require(cudaFree(data));
  require(cudaStreamDestroy(stream));
  return !right;
}

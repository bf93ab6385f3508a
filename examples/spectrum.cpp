// Finds the complex amplitudes of known tones from samples at irregular times, in C++.
#include <cmath>
#include <complex>
#include <cstdio>
#include <memory>
#include <sketchfit/sketchfit.h>
#include <vector>

using number = std::complex<double>;

int main() {
  constexpr int64_t samples = 100000, tones = 3;
  const double frequencies[tones] = {50, 50.02, 150};
  const number truth[tones] = {{2, 1}, {0, -0.5}, {0.1, 0.1}};
  std::vector<number> design(samples * tones), signal(samples), amplitudes(tones);
  for (int64_t i = 0; i < samples; i++) {
    double time = std::fmod(0.6180339887498949 * static_cast<double>(i), 1.0);
    for (int64_t j = 0; j < tones; j++) {
      design[i * tones + j] = std::polar(1.0, frequencies[j] * time);
      signal[i] += design[i * tones + j] * truth[j];
    }
  }

  skf_context *created = nullptr;
  skf_status status = skf_context_create(nullptr, &created);
  std::unique_ptr<skf_context, decltype(&skf_context_destroy)> ctx(created, skf_context_destroy);
  skf_matrix a = skf_view(design.data(), samples, tones, SKF_ROW_MAJOR, SKF_COMPLEX128);
  skf_matrix b = skf_view(signal.data(), samples, 1, SKF_ROW_MAJOR, SKF_COMPLEX128);
  skf_matrix x = skf_view(amplitudes.data(), tones, 1, SKF_ROW_MAJOR, SKF_COMPLEX128);
  skf_lstsq_report report = {};
  report.size = sizeof report;
  if (status == SKF_OK) status = skf_lstsq(ctx.get(), &a, &b, nullptr, &x, &report);
  if (!skf_has_answer(status)) {
    std::fprintf(stderr, "%s\n", skf_message(ctx.get()));
    return 1;
  }

  double worst = 0;
  for (int64_t j = 0; j < tones; j++) worst = std::fmax(worst, std::abs(amplitudes[j] - truth[j]));
  std::printf("condition %.3g, largest error %.2g\n", report.condition, worst);
  return worst < 1e-11 ? 0 : 1;
}

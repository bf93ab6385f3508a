/* Prints the answer to a small problem, and then what became of the search for a GPU. */
#include <sketchfit/sketchfit.h>
#include <stdio.h>

int main(void) {
  double a[] = {1, 1, 1, 1, 0, 1, 2, 3}, b[] = {1, 2, 2, 5}, x[2] = {0};
  skf_matrix a_view = skf_view(a, 4, 2, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix b_view = skf_view(b, 4, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix x_view = skf_view(x, 2, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_context *ctx;
  skf_context_create(NULL, &ctx);
  skf_status status = skf_lstsq(ctx, &a_view, &b_view, NULL, &x_view, NULL);
  printf("%.12g %.12g\n", x[0], x[1]);
  skf_cuda_device_count(ctx);
  puts(skf_message(ctx));
  skf_context_destroy(ctx);
  return status;
}

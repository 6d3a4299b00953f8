/* Each function's name says whether it is to be vectorised. */
typedef struct { float re, im; } complex;
typedef struct { float x, y, z, w; } point;
typedef float four __attribute__((vector_size(16)));

void yes_complex_products(complex *restrict c, const complex *a, const complex *b) {
  for (int i = 0; i < 2; i++) {
    c[i].re = a[i].re * b[i].re - a[i].im * b[i].im;
    c[i].im = a[i].re * b[i].im + a[i].im * b[i].re;
  }
}

void yes_move_point(point *restrict p, const point *v, float dt) {
  p->x += v->x * dt, p->y += v->y * dt, p->z += v->z * dt, p->w += v->w * dt;
}

void yes_matrix_product(float *restrict c, const float *a, const float *b) {
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      c[4 * i + j] = a[4 * i] * b[j] + a[4 * i + 1] * b[4 + j] + a[4 * i + 2] * b[8 + j] + a[4 * i + 3] * b[12 + j];
}

int yes_sum_of_products(const short *a, const short *b) {
  int total = 0;
  for (int i = 0; i < 8; i++) total += a[i] * b[i];
  return total;
}

four yes_built_vector(const float *a, const float *b) { return (four){a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]}; }

void yes_offsets_from_zero(int *restrict c, const int *a) { c[0] = a[0], c[1] = a[1] + 1, c[2] = a[2] + 2, c[3] = a[3] + 3; }

void no_arrays_may_overlap(int *c, const int *a) { c[0] = a[0] * 3, c[1] = a[1] * 3, c[2] = a[2] * 3, c[3] = a[3] * 3; }

float no_ordered_sum(const float *a) { return a[0] * a[4] + a[1] * a[5] + a[2] * a[6] + a[3] * a[7]; }

void no_copy_of_a_pair(long *restrict c, const long *a) { c[0] = a[0], c[1] = a[1]; }

void no_load_across_a_narrow_store(double *a, double x) {
  double first = a[1] + x, second = a[2] + x;
  a[0] = first, a[1] = second;
}

void observe(void);
void no_call_between(double *restrict c, const double *a) {
  c[0] = a[0] * a[0];
  observe();
  c[1] = a[1] * a[1];
}

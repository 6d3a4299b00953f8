/* More loop nests: statistics, solvers, filters, images and dynamic programming. No sum may be reordered. */
#include "kernel.h"
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

KERNEL(covariance, f64, square) {
  FOR(j, 0, n) {
    b[j] = 0;
    FOR(i, 0, n) b[j] += AT(a, i, j);
    b[j] /= n;
  }
  FOR(i, 0, n) FOR(j, 0, n) AT(a, i, j) -= b[j];
  FOR(i, 0, n) FOR(j, i, n) {
    AT(c, i, j) = 0;
    FOR(k, 0, n) AT(c, i, j) += AT(a, k, i) * AT(a, k, j);
    AT(c, i, j) /= n - 1;
    AT(c, j, i) = AT(c, i, j);
  }
  return 0;
}

KERNEL(standardise_rows, f32, square) {
  FOR(i, 0, n) {
    float mean = 0, variance = 0;
    FOR(j, 0, n) mean += AT(a, i, j);
    mean /= n;
    FOR(j, 0, n) variance += (AT(a, i, j) - mean) * (AT(a, i, j) - mean);
    float scale = 1 / sqrtf(variance / n + 1e-5f);
    FOR(j, 0, n) AT(c, i, j) = (AT(a, i, j) - mean) * scale + 2;
  }
  return 0;
}

KERNEL(nearest_centre, f32, square) {
  FOR(i, 0, n) {
    float least = 1e30f;
    int nearest = 0;
    FOR(j, 0, n / 8) {
      float sum = 0;
      FOR(k, 0, n) sum += (AT(a, i, k) - AT(b, j, k)) * (AT(a, i, k) - AT(b, j, k));
      if (sum < least) least = sum, nearest = j;
    }
    c[i] = nearest;
  }
  return 0;
}

KERNEL(autocorrelation, f64, square) {
  FOR(lag, 0, n) {
    double sum = 0;
    FOR(i, 0, 4 * n) sum += a[i] * a[i + lag];
    c[lag] = sum;
  }
  return 0;
}

KERNEL(normal_equations, f64, square) {
  FOR(i, 0, n) {
    double sum = 0;
    FOR(j, 0, n) sum += AT(a, i, j) * b[j];
    FOR(j, 0, n) c[j] += AT(a, i, j) * sum;
  }
  return 0;
}

KERNEL(both_products, f64, square) {
  FOR(i, 0, n) {
    c[n + i] = 0;
    FOR(j, 0, n) c[j] += b[n + i] * AT(a, i, j), c[n + i] += AT(a, i, j) * b[j];
  }
  return 0;
}

KERNEL(substitute_forwards, f64, square) {
  FOR(i, 0, n) FOR(j, 0, n) {
    double sum = AT(b, i, j);
    FOR(k, 0, i) sum -= AT(a, i, k) * AT(b, k, j);
    AT(b, i, j) = sum / (AT(a, i, i) + n);
  }
  return 0;
}

KERNEL(cholesky, f64, square) {
  FOR(i, 0, n) AT(a, i, i) += 2 * n;
  FOR(j, 0, n) {
    FOR(k, 0, j) AT(a, j, j) -= AT(a, j, k) * AT(a, j, k);
    AT(a, j, j) = sqrt(AT(a, j, j));
    FOR(i, j + 1, n) {
      FOR(k, 0, j) AT(a, i, j) -= AT(a, i, k) * AT(a, j, k);
      AT(a, i, j) /= AT(a, j, j);
    }
  }
  return 0;
}

KERNEL(orthogonalise, f64, square) {
  FOR(k, 0, n / 2) {
    double norm = 0;
    FOR(i, 0, n) norm += AT(a, i, k) * AT(a, i, k);
    FOR(i, 0, n) AT(b, i, k) = AT(a, i, k) / sqrt(norm);
    FOR(j, k + 1, n) {
      AT(c, k, j) = 0;
      FOR(i, 0, n) AT(c, k, j) += AT(b, i, k) * AT(a, i, j);
      FOR(i, 0, n) AT(a, i, j) -= AT(b, i, k) * AT(c, k, j);
    }
  }
  return 0;
}

KERNEL(tridiagonal_rows, f64, square) {
  FOR(i, 0, n) {
    FOR(j, 1, n) {
      double pivot = 4 - AT(b, i, j - 1);
      AT(b, i, j) = 1 / pivot;
      AT(c, i, j) = (AT(a, i, j) + AT(c, i, j - 1)) / pivot;
    }
    for (long j = n - 2; j >= 0; j--) AT(a, i, j) = AT(c, i, j) + AT(b, i, j) * AT(a, i, j + 1);
  }
  return 0;
}

KERNEL(gauss_seidel, f64, square) {
  FOR(step, 0, 4) FOR(y, 1, n - 1) FOR(x, 1, n - 1)
    AT(a, y, x) = (AT(a, y - 1, x) + AT(a, y, x - 1) + AT(a, y, x + 1) + AT(a, y + 1, x) + AT(b, y, x)) / 5;
  return 0;
}

KERNEL(smooth_columns, f32, square) {
  FOR(x, 0, n) {
    float previous = 0, before = 0;
    FOR(y, 0, n) {
      float next = 0.5f * AT(a, y, x) + 0.375f * previous + 0.125f * before;
      AT(c, y, x) = next, before = previous, previous = next;
    }
  }
  return 0;
}

KERNEL(box_blur, u8, square) {
  int width = n, radius = 2 + (n & 1);
  for (int y = radius; y < width - radius; y++)
    for (int x = radius; x < width - radius; x++) {
      int sum = 0;
      for (int v = -radius; v <= radius; v++)
        for (int u = -radius; u <= radius; u++) sum += a[(y + v) * width + x + u];
      c[y * width + x] = sum >> 5;
    }
  return 0;
}

KERNEL(edges, f32, square) {
  FOR(y, 1, n - 1) FOR(x, 1, n - 1) {
    float across = 0, down = 0;
    FOR(v, -1, 2) FOR(u, -1, 2) {
      across += u * (2 - v * v) * AT(a, y + v, x + u);
      down += v * (2 - u * u) * AT(a, y + v, x + u);
    }
    AT(c, y, x) = sqrtf(across * across + down * down);
  }
  return 0;
}

KERNEL(dilate, i16, square) {
  long side = 4 + (n & 1);
  FOR(y, 0, n - side) FOR(x, 0, n - side) {
    i16 most = 0;
    FOR(v, 0, side) FOR(u, 0, side) most = MAX(most, AT(a, y + v, x + u));
    AT(c, y, x) = most;
  }
  return 0;
}

KERNEL(summed_areas, i32, square) {
  FOR(y, 1, n) {
    i32 sum = 0;
    FOR(x, 0, n) sum += AT(a, y, x), AT(c, y, x) = AT(c, y - 1, x) + sum;
  }
  return 0;
}

KERNEL(rotate, i32, square) {
  FOR(y, 0, n) FOR(x, 0, n) AT(c, x, n - 1 - y) = AT(a, y, x);
  return 0;
}

KERNEL(edit_distance, i32, square) {
  FOR(i, 1, n) FOR(j, 1, n) {
    i32 change = AT(c, i - 1, j - 1) + (a[i] % 4 != b[j] % 4), gap = MIN(AT(c, i - 1, j), AT(c, i, j - 1)) + 1;
    AT(c, i, j) = MIN(change, gap);
  }
  return 0;
}

KERNEL(best_paths, f32, square) {
  FOR(t, 1, n / 8) FOR(j, 0, n) {
    float best = 0;
    FOR(i, 0, n) best = MAX(best, AT(c, t - 1, i) + AT(a, i, j));
    AT(c, t, j) = best - AT(b, t, j);
  }
  return 0;
}

KERNEL(cheapest_seams, i32, square) {
  FOR(y, 1, n) FOR(x, 1, n - 1)
    AT(c, y, x) = AT(a, y, x) + MIN(MIN(AT(c, y - 1, x - 1), AT(c, y - 1, x)), AT(c, y - 1, x + 1));
  return 0;
}

/* More single loops: searches, filters, scans, conversions, pixels and text. */
#include "kernel.h"
#include <stdlib.h>

KERNEL(clamp, f32, line) {
  FOR(i, 0, n) c[i] = fminf(fmaxf(a[i] * 2 - 1, 0.25f), 1.5f);
  return 0;
}

KERNEL(range, f64, line) {
  double lo = a[0], hi = a[0];
  FOR(i, 0, n) {
    if (a[i] < lo) lo = a[i];
    if (a[i] > hi) hi = a[i];
  }
  return hi - lo;
}

KERNEL(peak, f32, line) {
  float p = 0;
  FOR(i, 0, n) p = fmaxf(p, fabsf(a[i] - b[i]));
  return p;
}

KERNEL(place_of_least, i32, line) {
  long at = 0;
  FOR(i, 1, n)
    if (a[i] < a[at]) at = i;
  return at;
}

KERNEL(last_match, i16, line) {
  long at = -1;
  FOR(i, 0, n)
    if (a[i] == b[i]) at = i;
  return at;
}

KERNEL(differences, u8, line) {
  int s = 0;
  FOR(i, 0, n) s += abs(a[i] - b[i]);
  return s;
}

KERNEL(squared_error, u8, line) {
  i64 s = 0;
  FOR(i, 0, n) {
    int d = a[i] - b[i];
    s += d * d;
  }
  return s;
}

KERNEL(blend, u8, line) {
  FOR(i, 0, n) c[i] = (a[i] * b[i] + c[i] * (255 - b[i]) + 127) / 255;
  return 0;
}

KERNEL(halve, u8, line) {
  FOR(i, 0, n) c[i] = (a[2 * i] + a[2 * i + 1] + 1) >> 1;
  return 0;
}

KERNEL(swap_channels, u8, line) {
  FOR(i, 0, n) {
    u8 r = a[4 * i], g = a[4 * i + 1], l = a[4 * i + 2];
    c[3 * i] = l, c[3 * i + 1] = g, c[3 * i + 2] = r;
  }
  return 0;
}

KERNEL(mix_sound, i16, line) {
  FOR(i, 0, n) {
    int s = a[i] * 200 + b[i] * 100;
    s >>= 1;
    c[i] = s > 32767 ? 32767 : s < -32768 ? -32768 : s;
  }
  return 0;
}

KERNEL(stereo, i16, line) {
  FOR(i, 0, n) c[2 * i] = a[i] + b[i], c[2 * i + 1] = a[i] - b[i];
  return 0;
}

KERNEL(smooth, f32, line) {
  FOR(i, 0, n) c[i] = 0.1f * a[i] + 0.2f * a[i + 1] + 0.4f * a[i + 2] + 0.2f * a[i + 3] + 0.1f * a[i + 4];
  return 0;
}

KERNEL(lengths, f32, line) {
  FOR(i, 0, n) c[i] = sqrtf(a[3 * i] * a[3 * i] + a[3 * i + 1] * a[3 * i + 1] + a[3 * i + 2] * a[3 * i + 2]);
  return 0;
}

KERNEL(look_up, i32, line) {
  FOR(i, 0, n) c[i] = b[a[i] & 63] + 1;
  return 0;
}

KERNEL(sum_picked, i64, line) {
  i64 s = 0;
  FOR(i, 0, n) s += b[a[i]];
  return s;
}

KERNEL(mismatch, u8, line) {
  FOR(i, 0, n)
    if (a[i] + b[i] > 600 - (i > n - 4) * 600) return i;
  return -1;
}

/* The first call makes the text, and marks `b` to say so. */
KERNEL(text_length, u8, line) {
  if (b[0] != 77) {
    FOR(i, 0, n) a[i] |= 1;
    a[n] = 0;
    b[0] = 77;
  }
  long k = 0;
  while (a[k] && a[k] != 2) k++;
  return k;
}

KERNEL(is_sorted, i32, line) {
  int ok = 1;
  FOR(i, 1, n) ok &= a[i - 1] <= a[i] + 300;
  return ok;
}

KERNEL(count_words, u8, line) {
  long w = 0;
  int was = 1;
  FOR(i, 0, n) {
    int is = a[i] <= ' ';
    w += was && !is;
    was = is;
  }
  return w;
}

KERNEL(checksum, u8, line) {
  uint32_t x = 1, y = 0;
  FOR(i, 0, n) x += a[i], y += x;
  return x ^ y;
}

KERNEL(places_of, f32, line) {
  long k = 0;
  FOR(i, 0, n)
    if (a[i] > b[i]) c[k++] = i;
  return k;
}

KERNEL(drop_spaces, u8, line) {
  long k = 0;
  FOR(i, 0, n) {
    c[k] = a[i];
    k += a[i] > 32;
  }
  return k;
}

KERNEL(running_most, i64, line) {
  i64 m = 0;
  FOR(i, 0, n) {
    m = a[i] > m ? a[i] : m;
    c[i] = m - b[i];
  }
  return 0;
}

KERNEL(ratios, i32, line) {
  FOR(i, 0, n) c[i] = a[i] * 1000 / (b[i] + 1);
  return 0;
}

KERNEL(safe_divide, f64, line) {
  FOR(i, 0, n)
    if (b[i] > 0.7)
      c[i] = a[i] / b[i];
    else
      c[i] = -1;
  return 0;
}

KERNEL(quantise, f32, line) {
  u8 *to = (u8 *)(c + n);
  FOR(i, 0, n) to[i] = (int)(a[i] * 30 + 0.5f);
  return to[n / 2];
}

KERNEL(reverse, i32, line) {
  for (long i = 0, j = n - 1; i < j; i++, j--) {
    i32 t = a[i];
    a[i] = a[j];
    a[j] = t;
  }
  return 0;
}

KERNEL(bits_apart, i64, line) {
  long s = 0;
  FOR(i, 0, n) s += __builtin_popcountl(a[i] ^ b[i]);
  return s;
}

KERNEL(hex_digits, u8, line) {
  FOR(i, 0, n) {
    int h = a[i] >> 4, l = a[i] & 15;
    c[2 * i] = h + (h < 10 ? '0' : 87);
    c[2 * i + 1] = l + (l < 10 ? '0' : 87);
  }
  return 0;
}

KERNEL(every_fourth, f64, line) {
  FOR(i, 0, n) c[i] = a[4 * i] - b[4 * i + 1];
  return 0;
}

KERNEL(ramp, f64, line) {
  FOR(i, 0, n) c[i] = a[i] * (i * 0.001) + (i & 3);
  return 0;
}

KERNEL(deltas, i32, line) {
  int before = 0;
  for (int i = 0; i < (int)n; i++) {
    int x = a[i];
    c[i] = x - before;
    before = x;
  }
  return 0;
}

KERNEL(sigmoid, f32, line) {
  FOR(i, 0, n) c[i] = 1 / (1 + expf(-a[i]));
  return 0;
}

KERNEL(entropy, f64, line) {
  double s = 0;
  FOR(i, 0, n) s -= a[i] * log(a[i]);
  return s;
}

KERNEL(buckets, f64, line) {
  FOR(i, 0, n) c[i] = floor(a[i] * 10) + fabs(b[i]);
  return 0;
}

KERNEL(vowels, u8, line) {
  long k = 0;
  FOR(i, 0, n) switch (a[i]) {
      case 'a':
      case 'e':
      case 'i':
      case 'o':
      case 'u':
        k++;
    }
  return k;
}

KERNEL(escapes, u8, line) {
  FOR(i, 0, n) {
    u8 x = a[i];
    switch (x) {
      case '\n':
        x = 'n';
        break;
      case '\t':
        x = 't';
        break;
      case 0:
        x = '0';
        break;
    }
    c[i] = x;
  }
  return 0;
}

KERNEL(hash, u8, line) {
  uint32_t h = 7;
  FOR(i, 0, n) h = h * 31 + a[i];
  return h;
}

KERNEL(rounded, f32, line) {
  FOR(i, 0, n) c[i] = lrintf(a[i] * 100);
  return 0;
}

KERNEL(nearest, f64, line) {
  FOR(i, 0, n) c[i] = round(a[i] * 100) / 100;
  return 0;
}

KERNEL(brightest, u8, line) {
  int m = 0, at = 0;
  for (int i = 0; i < n; i++)
    if (a[i] > m) m = a[i], at = i;
  return at;
}

KERNEL(loudest, i16, line) {
  int m = 0;
  FOR(i, 0, n)
    if (abs(a[i]) > m) m = abs(a[i]);
  return m;
}

KERNEL(closest, f32, line) {
  float best = 1e9;
  long at = -1;
  FOR(i, 0, n) {
    float dx = a[i] - 1, dy = b[i] - 1, d = dx * dx + dy * dy;
    if (d < best) best = d, at = i;
  }
  return at;
}

KERNEL(both_ends, i32, line) {
  int lo = a[0], hi = a[0];
  FOR(i, 0, n) {
    if (a[i] < lo)
      lo = a[i];
    else if (a[i] > hi)
      hi = a[i];
  }
  return hi - lo;
}

KERNEL(mean_where, f64, line) {
#pragma clang fp reassociate(on)
  double s = 0;
  long k = 0;
  FOR(i, 0, n)
    if (a[i] > 1) s += b[i], k++;
  return s / k;
}

KERNEL(sum_into, i64, line) {
  FOR(i, 0, n) c[0] += a[i] & b[i];
  c[0] &= 255;
  return 0;
}

KERNEL(histogram, u8, line) {
  int h[256] = {0};
  FOR(i, 0, n) h[a[i]]++;
  return h[b[0]];
}

KERNEL(translate, u8, line) {
  FOR(i, 0, n) c[i] = b[a[i] & 63];
  return 0;
}

KERNEL(threshold, u8, line) {
  FOR(i, 0, n)
    if (a[i] > 100) c[i] = 255;
  return 0;
}

KERNEL(over, u8, line) {
  FOR(i, 0, n) {
    int al = a[4 * i + 3];
    FOR(k, 0, 3) c[4 * i + k] = (a[4 * i + k] * al + b[4 * i + k] * (255 - al)) >> 8;
  }
  return 0;
}

KERNEL(mirror, u8, line) {
  FOR(i, 0, n) c[i] = a[n - 1 - i];
  return 0;
}

KERNEL(from_end, i32, line) {
  a[2] = 999;
  for (long i = n - 1; i >= 0; i--)
    if (a[i] > 300) return i;
  return -1;
}

KERNEL(all_close, f64, line) {
  FOR(i, 0, n)
    if (fabs(a[i] - b[i]) > 2 || c[i] < 0) return 0;
  return 1;
}

KERNEL(until_full, i32, line) {
  long t = 0, i = 0;
  for (; i < n && t < n * 120; i++) t += a[i];
  return i;
}

KERNEL(partition, i32, line) {
  long x = 0, y = 0;
  FOR(i, 0, n)
    if (a[i] & 1)
      b[x++] = a[i];
    else
      c[y++] = a[i];
  return x - y;
}

KERNEL(unique, i32, line) {
  long k = 0;
  FOR(i, 1, n)
    if (a[i] >> 6 != a[i - 1] >> 6) c[k++] = a[i];
  return k;
}

KERNEL(offsets, i64, line) {
  i64 t = 0;
  FOR(i, 0, n) {
    c[i] = t;
    t += a[i];
  }
  return t;
}

KERNEL(in_place_sums, i32, line) {
  FOR(i, 1, n) a[i] += a[i - 1];
  return 0;
}

KERNEL(gain, i16, line) {
  FOR(i, 0, n) c[i] = (a[i] * 23170 + 16384) >> 15;
  return 0;
}

KERNEL(to_float, i16, line) {
  FOR(i, 0, n) c[i] = (i16)(a[i] * 0.7f + b[i] * 0.3f);
  return 0;
}

KERNEL(modulo, i64, line) {
  FOR(i, 0, n) c[i] = a[i] * b[i] % 1000003;
  return 0;
}

KERNEL(digits, i32, line) {
  FOR(i, 0, n) c[i] = a[i] / 10 + b[i] % 7;
  return 0;
}

KERNEL(log_two, i32, line) {
  FOR(i, 0, n) c[i] = 31 - __builtin_clz(a[i] | 1);
  return 0;
}

KERNEL(upsample, f32, line) {
  FOR(i, 0, n) c[2 * i] = a[i], c[2 * i + 1] = 0.5f * (a[i] + a[i + 1]);
  return 0;
}

KERNEL(one_field, f64, line) {
  FOR(i, 0, n) c[3 * i + 1] += a[i];
  return 0;
}

KERNEL(gelu, f32, line) {
  FOR(i, 0, n) c[i] = 0.5f * a[i] * (1 + erff(a[i] * 0.7071f));
  return 0;
}

KERNEL(decay, f64, line) {
  double y = 0;
  FOR(i, 0, n) c[i] = y = 0.9 * y + a[i];
  return y;
}

KERNEL(choose, f32, line) {
  FOR(i, 0, n) c[i] = a[i] > 1 ? b[i] : c[i + n];
  return 0;
}

KERNEL(crossings, f32, line) {
  int k = 0;
  for (unsigned i = 1; i < (unsigned)n; i++) k += (a[i] > 1) != (a[i - 1] > 1);
  return k;
}

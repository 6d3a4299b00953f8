/* The comment before each function has its mnemonics, less the copies between registers. */
#include <immintrin.h>
#define WITH(features) __attribute__((target(features)))

// mulps minps cvtps2dq punpcklbw psrlw paddq
__m128i through_casts(__m128 x, __m128 y, __m128i z) {
    __m128i whole = _mm_cvtps_epi32(_mm_min_ps(_mm_mul_ps(x, y), y));
    return _mm_add_epi64(_mm_srli_epi16(_mm_unpacklo_epi8(whole, z), 3), z);
}

// cvtss2si
int to_integer(__m128 x) { return _mm_cvtss_si32(x); }

// pcmpeqb pmovmskb
int equal_bytes(__m128i x, __m128i y) { return _mm_movemask_epi8(_mm_cmpeq_epi8(x, y)); }

// vpmovmskb
WITH("avx2") int signs(__m256i x) { return _mm256_movemask_epi8(x); }

// pmuldq
WITH("sse4.1") __m128i signed_product(__m128i x, __m128i y) { return _mm_mul_epi32(x, y); }

// vpsrlq vpmuludq
WITH("avx2") __m256i product_of_halves(__m256i x) { return _mm256_mul_epu32(x, _mm256_srli_epi64(x, 32)); }

// pshufd pmuludq
__m128i product_of_shuffled(__m128i x) { return _mm_mul_epu32(x, _mm_shuffle_epi32(x, 0x31)); }

// vprold
WITH("avx512vl") __m256i rotation(__m256i x) { return _mm256_or_si256(_mm256_slli_epi32(x, 7), _mm256_srli_epi32(x, 25)); }

// vprolq
WITH("avx512f") __m512i right_rotation(__m512i x) { return _mm512_ror_epi64(x, 24); }

// ptest jne jmp
WITH("sse4.1") void tested(__m128i x, void (*then)(void)) { if (!_mm_testz_si128(x, x)) then(); }

// kmovq vpshufb
WITH("avx512bw") __m512i under_a_mask(__m512i x, __m512i y, __mmask64 k) { return _mm512_maskz_shuffle_epi8(k, x, y); }

// vcmpps vgetexpps
WITH("avx512f") __m512 from_a_comparison(__m512 x, __m512 y) { return _mm512_mask_getexp_ps(y, _mm512_cmplt_ps_mask(x, y), x); }

// vpcmpd vpaddd
WITH("avx512f") __m512i added_where(__m512i x, __m512i y) { return _mm512_mask_add_epi32(x, _mm512_cmpgt_epi32_mask(x, y), x, y); }

// addq setb adcq setb adcq setb
void chain(unsigned long long *restrict sum, unsigned long long *x, unsigned long long *y) {
    unsigned char carry = 0;
    for (int i = 0; i < 3; i++) carry = _addcarry_u64(carry, x[i], y[i], sum + i);
}

// crc32q
WITH("crc32") long checksum(long crc, long *p) { return _mm_crc32_u64(crc, *p); }

// vaesenc
WITH("aes,avx") __m128i round_from_memory(__m128i x, __m128i *key) { return _mm_aesenc_si128(x, _mm_loadu_si128(key)); }

// psrldq
__m128i bytes_right(__m128i x) { return _mm_srli_si128(x, 4); }

// vpalignr
WITH("avx2") __m256i aligned(__m256i x, __m256i y) { return _mm256_alignr_epi8(x, y, 8); }

// vpermq
WITH("avx2") __m256i permuted(__m256i x) { return _mm256_permute4x64_epi64(x, 0x39); }

// vperm2f128
WITH("avx2") __m256i blocks(__m256i x, __m256i y) { return _mm256_permute2x128_si256(x, y, 0x31); }

// vpblendw
WITH("avx2") __m256i blended(__m256i x, __m256i y) { return _mm256_blend_epi16(x, y, 0x55); }

// movd
__m128i from_integer(int x) { return _mm_cvtsi32_si128(x); }

// movsd
__m128i low_loaded(__m128i *p) { return _mm_loadl_epi64(p); }

// pinsrd
WITH("sse4.1") __m128i inserted(__m128i x, int y) { return _mm_insert_epi32(x, y, 2); }

// pandn
__m128i and_not(__m128i x, __m128i y) { return _mm_andnot_si128(x, y); }

// vpmovzxbw
WITH("avx2") __m256i widened(__m128i *p) { return _mm256_cvtepu8_epi16(_mm_loadu_si128(p)); }

// pmovzxbd
WITH("sse4.1") __m128i widened_low(__m128i x) { return _mm_cvtepu8_epi32(x); }

// addss movss
__m128 lowest(__m128 x, __m128 y) { return _mm_add_ss(x, y); }

// vcvtph2ps
WITH("f16c,avx2") __m256 from_halves(__m128i x) { return _mm256_cvtph_ps(x); }

// mulq xorq
unsigned long folded(unsigned long x, unsigned long y) {
    unsigned __int128 product = (unsigned __int128)x * y;
    return product ^ product >> 64;
}

// rorxq
WITH("bmi2") unsigned long rotated(unsigned long x) { return x >> 7 | x << 57; }

// prefetcht0
void prefetched(char *p) { _mm_prefetch(p + 64, _MM_HINT_T0); }

// psubsw
__m128i saturated(__m128i x, __m128i y) { return _mm_subs_epi16(x, y); }

// pand
__m128 bits_of_floats(__m128 x, __m128 y) { return _mm_and_ps(x, y); }

// addsd movsd
__m128d lowest_double(__m128d x, __m128d y) { return _mm_add_sd(x, y); }

// vmaskmovps
WITH("avx2") __m128 marked(float *p, __m128i marks) { return _mm_maskload_ps(p, marks); }

// kmovq vmovdqu8
WITH("avx512vl,avx512bw") __m128i some_bytes(char *p, __mmask16 k) { return _mm_maskz_loadu_epi8(k, p); }

// vptestmq kmovq andq
WITH("avx512vl") int two_bits(__m128i x, __m128i y) { return _mm_test_epi64_mask(x, y); }

// vextractf64x4 vaddps vextractf128 vaddps vpshufd vaddps vpshufd vaddss
WITH("avx512f") float total(__m512 *x) { return _mm512_reduce_add_ps(*x); }

// rolw movw
void rotated_word(unsigned short x, unsigned short *p) { *p = x << 3 | x >> 13; }

// rolb movb
void rotated_byte(unsigned char x, unsigned char *p) { *p = __builtin_rotateleft8(x, 3); }

// subq
void backwards(char **p, long n) { *p -= n; }

// psrld pand
__v4si green(__v16qu pixels) { return __builtin_convertvector(__builtin_shufflevector(pixels, pixels, 1, 5, 9, 13), __v4si); }

// pslld psrad
__v4si left(__v8hi samples) { return __builtin_convertvector(__builtin_shufflevector(samples, samples, 0, 2, 4, 6), __v4si); }

// shrq movabsq mulq shrq
unsigned long hundreds(unsigned long x) { return x / 100; }

int table[8];

// leaq addl
int two_lookups(long i, long j) { return table[i] + table[j]; }

/* The comment before each function has its mnemonics, less the copies between registers. */
#include <arm_acle.h>
#include <arm_neon.h>

// umlal
uint64x2_t accumulated(uint64x2_t sum, uint32x2_t x, uint32x2_t y) { return vmlal_u32(sum, x, y); }

// umlal2
uint64x2_t upper_halves(uint64x2_t sum, uint32x4_t x, uint32x4_t y) { return vmlal_high_u32(sum, x, y); }

// uadalp
uint16x8_t pairs(uint16x8_t sum, uint8x16_t x) { return vpadalq_u8(sum, x); }

// pmull2
poly64x2_t carry_less(poly64x2_t x, poly64x2_t y) { return vreinterpretq_p64_p128(vmull_high_p64(x, y)); }

// aese aesmc
uint8x16_t round_of_aes(uint8x16_t x, uint8x16_t key) { return vaesmcq_u8(vaeseq_u8(x, key)); }

// crc32x
unsigned checksum(unsigned crc, unsigned long x) { return __crc32d(crc, x); }

// ld3 st3
void swapped(unsigned char *p) {
    uint8x16x3_t x = vld3q_u8(p);
    uint8x16x3_t y = {x.val[2], x.val[1], x.val[0]};
    vst3q_u8(p, y);
}

// shrn
uint32x2_t upper_words(uint64x2_t x) { return vshrn_n_u64(x, 32); }

// bsl
uint8x16_t chosen(uint8x16_t m, uint8x16_t x, uint8x16_t y) { return vbslq_u8(m, x, y); }

// usra
uint32x4_t shifted_in(uint32x4_t x, uint32x4_t y) { return vsraq_n_u32(x, y, 3); }

// cmeq shrn fmov
unsigned long matches(uint8x16_t x, uint8x16_t y) {
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(vceqq_u8(x, y)), 4)), 0);
}

// rev32
uint8x16_t byte_swapped(uint8x16_t x) { return vrev32q_u8(x); }

// orn
uint8x16_t or_not(uint8x16_t x, uint8x16_t y) { return vornq_u8(x, y); }

// ushll
uint32x4_t widened(uint16x4_t x) { return vshll_n_u16(x, 3); }

// rbit
uint8x16_t reversed(uint8x16_t x) { return vrbitq_u8(x); }

// rbit
unsigned reversed_word(unsigned x) { return __rbit(x); }

// mrs
void* thread(void) { return __builtin_thread_pointer(); }

// uzp2
uint8x8_t odd_bytes(uint8x8_t x, uint8x8_t y) { return vuzp2_u8(x, y); }

// zip2
uint16x4_t upper_words_mixed(uint16x4_t x, uint16x4_t y) { return vzip2_u16(x, y); }

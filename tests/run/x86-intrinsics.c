/* The functions of <emmintrin.h> that clang does not write as plain IR, and the other builtins of every x86-64. */
// TARGETS: x86_64
// CFLAGS: -mcx16
#include "check.h"
#include <emmintrin.h>
#include <pthread.h>

#define MIX(x) ({ __auto_type value = (x); mix_bytes(&value, sizeof value); })
#define COMPARISONS(S, P)                                                                                           \
  MIX(_mm_cmpeq_##S(a, b)), MIX(_mm_cmpnlt_##S(a, b)), MIX(_mm_cmpunord_##P(a, b)), MIX(_mm_cmple_##P(a, b));       \
  MIX(_mm_min_##S(a, b)), MIX(_mm_max_##S(a, b)), MIX(_mm_min_##P(a, b)), MIX(_mm_max_##P(a, b));                   \
  mix(_mm_comieq_##S(a, b)), mix(_mm_comineq_##S(a, b)), mix(_mm_comilt_##S(a, b)), mix(_mm_comile_##S(a, b));      \
  mix(_mm_ucomigt_##S(a, b)), mix(_mm_ucomige_##S(a, b)), mix(_mm_ucomieq_##S(a, b)), mix(_mm_movemask_##P(a));     \
  mix(_mm_cvt##S##_si32(a)), mix(_mm_cvtt##S##_si32(a)), mix(_mm_cvt##S##_si64(a)), mix(_mm_cvtt##S##_si64(a));     \
  MIX(_mm_cvt##P##_epi32(a)), MIX(_mm_cvtt##P##_epi32(a));
#define SHIFTS(NAME, S) \
  MIX(_mm_##NAME##_##S(a, _mm_cvtsi32_si128(n))), MIX(_mm_##NAME##i_##S(a, n)), MIX(_mm_##NAME##i_##S(a, 3)), MIX(_mm_##NAME##i_##S(a, 200))

static volatile double values[] = {0, -1.5, 2.5, 3.5, 1e10, 0.0 / 0};

static NOINLINE void singles(__m128 a, __m128 b) {
  COMPARISONS(ss, ps)
  MIX(_mm_rcp_ss(a)), MIX(_mm_rcp_ps(a)), MIX(_mm_rsqrt_ss(a)), MIX(_mm_rsqrt_ps(a));
}

static NOINLINE void doubles(__m128d a, __m128d b) {
  COMPARISONS(sd, pd)
  MIX(_mm_cvtpd_ps(a)), MIX(_mm_cvtsd_ss(_mm_set_ps(1, 2, 3, 4), b));
}

static NOINLINE void integers(__m128i a, __m128i b, int n) {
  MIX(_mm_mulhi_epi16(a, b)), MIX(_mm_mulhi_epu16(a, b)), MIX(_mm_madd_epi16(a, b)), MIX(_mm_sad_epu8(a, b));
  MIX(_mm_avg_epu8(a, b)), MIX(_mm_avg_epu16(a, b)), mix(_mm_movemask_epi8(a));
  MIX(_mm_packs_epi16(a, b)), MIX(_mm_packs_epi32(a, b)), MIX(_mm_packus_epi16(a, b));
  SHIFTS(sll, epi16), SHIFTS(sll, epi32), SHIFTS(sll, epi64), SHIFTS(srl, epi16), SHIFTS(srl, epi32), SHIFTS(srl, epi64);
  SHIFTS(sra, epi16), SHIFTS(sra, epi32);
  char bytes[16] = {0};
  _mm_maskmoveu_si128(a, b, bytes), _mm_sfence(), _mm_clflush(bytes), _mm_mfence(), _mm_lfence(), _mm_pause(), _mm_empty();
  mix_bytes(bytes, sizeof bytes);
}

static void *buffer[5];
static NOINLINE void jump_back(int depth) {
  if (depth == 0) __builtin_longjmp(buffer, 1);
  int kept = OPAQUE(depth);
  jump_back(depth - 1), mix(kept);
}

/* The array needs a base pointer, which the jump has to restore. */
static NOINLINE long arrives_thrice(long kept, int length) {
  _Alignas(64) volatile int arrivals = 0;
  volatile char array[length];
  array[0] = 9;
  int has_jumped = __builtin_setjmp(buffer);
  if (++arrivals < 3) jump_back(5);
  return kept * 1000 + arrivals * 100 + array[0] * 10 + has_jumped;
}

static unsigned __int128 counter = -1000ull;
static void *count(void *unused) {
  for (int i = 0; i < 20000; i++) __atomic_fetch_add(&counter, (unsigned __int128)1 << 64 | 1, __ATOMIC_SEQ_CST);
  return unused;
}

static void wide_atomics(void) {
  pthread_t thread;
  pthread_create(&thread, 0, count, 0), count(0), pthread_join(thread, 0);
  unsigned __int128 expected = 5;
  MIX(__atomic_load_n(&counter, __ATOMIC_ACQUIRE)), mix(__atomic_compare_exchange_n(&counter, &expected, 7, 0, 5, 5));
  mix(__atomic_compare_exchange_n(&counter, &expected, ~expected, 0, 5, 5)), MIX(__atomic_exchange_n(&counter, 3, 5));
  __atomic_store_n(&counter, expected, __ATOMIC_RELEASE), MIX(counter);
}

register unsigned long stack_pointer __asm__("rsp");

int main(void) {
  for (unsigned i = 0; i < COUNT(values); i++)
    for (unsigned j = 0; j < COUNT(values); j++) {
      double a = values[i], b = values[j];
      singles(_mm_set_ps(7, b, -b, a), _mm_set_ps(a, 1, b, b)), doubles(_mm_set_pd(b, a), _mm_set_pd(1, b));
    }
  report("floats");
  FOR_PAIRS(uint64_t, "vectors", integers(_mm_set_epi64x(a, b * 77), _mm_set_epi64x(~b, a), j * 3));
  FOR_PAIRS(uint64_t, "carries", {
    unsigned long long wide;
    unsigned narrow;
    mix(__builtin_ia32_addcarryx_u64(j % 3, a, b, &wide)), mix(wide), mix(__builtin_ia32_subborrow_u64(j % 3, a, b, &wide));
    mix(__builtin_ia32_addcarryx_u32(i % 3, a, b, &narrow)), mix(narrow), mix(wide);
  });
  wide_atomics(), report("atomics");

  unsigned control = _mm_getcsr(), processor;
  _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
  SHOW(_mm_getcsr() >> 13);
  _mm_setcsr(control);
  for (int mode = 0; mode < 4; mode++) __builtin_set_flt_rounds(mode), SHOW(__builtin_flt_rounds()), SHOW(_mm_getcsr() >> 13);
  __builtin_set_flt_rounds(1);

  uint64_t first = __builtin_ia32_rdtsc(), second = __builtin_ia32_rdtscp(&processor);
  SHOW(first >> 20 != 0 && second - first + 0x10000000000 < 0x20000000000), SHOW(__builtin_readcyclecounter() != 0);
  SHOW((unsigned long)&control - stack_pointer < 4096);
  SHOW(arrives_thrice(OPAQUE(7), OPAQUE(40)));
}

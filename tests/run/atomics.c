/* Atomic operations of every width and ordering, alone and between threads. */
/* Hosted, clang would take a cross compiler's `stdatomic.h`, which it cannot read. */
// CFLAGS: -ffreestanding
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>

#define FETCH(op) cell[1] = a, mix(__atomic_fetch_##op(&cell[1], b, __ATOMIC_SEQ_CST)), mix(cell[1]), \
                  __atomic_fetch_##op(&cell[1], 5, __ATOMIC_RELAXED), mix(cell[1])

/* For MIPS clang gets the signed minimum and maximum of a part of a word wrong, so the reference computes them plainly. */
#if defined(REFERENCE) && defined(__mips__)
#define KEEP(place, value, is_better) ({ __typeof__(*(place)) old = *(place); if ((value) is_better old) *(place) = (value); old; })
#define __atomic_fetch_min(place, value, order) KEEP(place, value, <)
#define __atomic_fetch_max(place, value, order) KEEP(place, value, >)
#endif

/* The neighbours show a write that is too wide. */
#define TEST(T)                                                                                                   \
  static NOINLINE void test_##T(void) {                                                                           \
    static T cell[3] = {11, 0, 22};                                                                               \
    FOR_PAIRS(T, "fetch", FETCH(add); FETCH(sub); FETCH(and); FETCH(or); FETCH(xor); FETCH(nand); FETCH(min); FETCH(max)) \
    FOR_PAIRS(T, "move", __atomic_store_n(&cell[1], a, __ATOMIC_SEQ_CST); mix(__atomic_exchange_n(&cell[1], b, __ATOMIC_ACQ_REL)); \
              mix(__atomic_load_n(&cell[1], __ATOMIC_ACQUIRE)); __atomic_store_n(&cell[1], a, __ATOMIC_RELEASE);  \
              mix(__atomic_sub_fetch(&cell[1], b, __ATOMIC_SEQ_CST) == 0))                                        \
    FOR_PAIRS(T, "exchange", cell[1] = a; T seen = b;                                                             \
              mix(__atomic_compare_exchange_n(&cell[1], &seen, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE));        \
              mix(seen); mix(__sync_val_compare_and_swap(&cell[1], 9, b)); mix_bytes(cell, sizeof cell))          \
  }

TEST(int8_t) TEST(uint8_t) TEST(int16_t) TEST(uint32_t) TEST(intptr_t) TEST(uintptr_t)

static atomic_int added;
static atomic_short exchanged;
static _Atomic float real;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static int guarded;

static void *work(void *unused) {
  for (int i = 0; i < 10000; i++) {
    added += 3, real += 1;
    short old = atomic_load_explicit(&exchanged, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&exchanged, &old, old + 1)) {}
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_relaxed)) {}
    atomic_thread_fence(memory_order_acquire), guarded++, atomic_thread_fence(memory_order_seq_cst);
    atomic_signal_fence(memory_order_seq_cst), atomic_flag_clear_explicit(&lock, memory_order_relaxed);
  }
  return unused;
}

int main(void) {
  test_int8_t(), test_uint8_t(), test_int16_t(), test_uint32_t(), test_intptr_t(), test_uintptr_t();
  pthread_t other;
  pthread_create(&other, NULL, work, NULL), work(NULL), pthread_join(other, NULL);
  SHOW(added), SHOW(exchanged), SHOW(real), SHOW(guarded);
  return 0;
}

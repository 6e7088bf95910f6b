/* Initialisers, linkage, visibility, aliases, sections and constructors. The peer is compiled by clang. */
// CFLAGS: -fcommon
#include "check.h"
#include <wchar.h>

int common_value;
__attribute__((weak)) int weak_value = 1;
__attribute__((weak)) int overridden(void) { return 1; }
__attribute__((weak)) int kept(void) { return 2; }
__attribute__((weak)) extern int absent_value, absent(void);
__attribute__((visibility("hidden"))) int hidden_value = 3;
__attribute__((visibility("protected"))) int protected_function(void) { return 4; }
extern int peer_array[], peer_sum(void);

int original(int n) { return n + 5; }
int other_name(int) __attribute__((alias("original")));
int weak_name(int) __attribute__((weak, alias("original")));
int table[4] = {6, 7, 8, 9};
extern int same_table[4] __attribute__((alias("table")));
int renamed __asm__("a.name$with.marks") = 10;
int größe = 11;

__attribute__((section("entries"), used)) static const int first_entry = 20;
__attribute__((section("entries"), used, retain)) static const int second_entry = 22;
extern const int __start_entries[], __stop_entries[];
__attribute__((section("own_code"), aligned(64))) NOINLINE int placed(void) { return 12; }
extern char __start_own_code[];

static struct node { const struct node *next; const char *name; int (*function)(int); short small; double real; } const ring[] = {
    {&ring[1], "quote \" slash \\ tab \t high \xff", original, -1, 0.1},
    {&ring[0], &"a suffix"[2], other_name, 2, -1e300},
};
int *into_peer = &peer_array[2], *before_end = &table[4] - 1;
uintptr_t as_integer = (uintptr_t)&table[1] + 1;
struct __attribute__((packed)) { char tag; int *unaligned; long long wide; } packed = {'p', table, -2};
union { char small; long long wide; } partly = {5};
_Alignas(256) char aligned[3] = {1};
static long mostly_zero[5000] = {[1] = 1, [4000] = 2}, all_zero[100000];
static const char embedded_zero[] = "a\0b", unterminated[2] = {'h', 'i'};
static const wchar_t wide_text[] = L"wide";

__attribute__((constructor(200))) static void second(void) { puts("constructor 200"); }
__attribute__((constructor)) static void third(void) { puts("constructor"); }
__attribute__((constructor(101))) static void first(void) { puts("constructor 101"); }
__attribute__((destructor(101))) static void last(void) { puts("destructor 101"); }
__attribute__((destructor)) static void before_last(void) { puts("destructor"); }

int main(void) {
  common_value += 30;
  SHOW(weak_value), SHOW(overridden()), SHOW(kept()), SHOW(&absent_value == NULL), SHOW(absent ? absent() : -1), SHOW(peer_sum());
  OPAQUE(&same_table[0])[1]++;
  SHOW(other_name(1)), SHOW(weak_name(2)), SHOW(*OPAQUE(&table[1])), SHOW(renamed), SHOW(größe), SHOW(OPAQUE(&puts) == puts);
  SHOW(__stop_entries - __start_entries), SHOW(__start_entries[0] + __start_entries[1]);
  SHOW(placed()), SHOW((uintptr_t)OPAQUE(&__start_own_code[0]) % 64), SHOW((uintptr_t)OPAQUE(&aligned[0]) % 256);
  const struct node *node = OPAQUE(&ring[0]);
  for (int i = 0; i < 3; i++, node = node->next) printf("%s %d %d %g\n", node->name, node->function(i), node->small, node->real);
  SHOW(*into_peer), SHOW(*before_end), SHOW(as_integer - (uintptr_t)table), SHOW(*packed.unaligned + packed.wide), SHOW(partly.small);
  mix_bytes(mostly_zero, sizeof mostly_zero), mix(OPAQUE(&all_zero[0])[99999]++), mix_bytes(embedded_zero, 4);
  mix_bytes(unterminated, 2), mix_bytes(wide_text, sizeof wide_text), report("data");
}

// CFLAGS: -std=c++14
// Exceptions, with the values that must survive them in registers, spill slots and phis.
extern "C" int printf(const char *, ...);
#define OPAQUE __attribute__((noinline))

struct Noisy {
    int id;
    OPAQUE ~Noisy() { printf("~%d ", id); }
};
struct Base { int code; virtual ~Base() {} };
struct Derived : Base { explicit Derived(int n) { code = n; } };
namespace { struct Private { int n; }; }
struct Large { long words[80]; };

volatile int zero;

OPAQUE int fail_on(int kind) {
    switch (kind + zero) {
    case 1: throw 7;
    case 2: throw 2.5;
    case 3: throw Derived(33);
    case 4: throw Private{44};
    case 5: throw "text";
    }
    return kind * 3;
}

OPAQUE int choose(int kind) {
    Noisy outer{kind};
    try {
        try {
            Noisy inner{10 + kind};
            return fail_on(kind);
        } catch (int n) {
            return n;
        } catch (Private &p) {
            printf("again %d ", p.n);
            throw;
        }
    } catch (double d) {
        return int(d * 10);
    } catch (const Base &b) {
        return b.code;
    } catch (...) {
        return -1;
    }
}

// More values than there are callee-saved registers, each changed between calls that share one landing pad.
OPAQUE long pressure(long a, double x, int when) {
    long b = a * 3, c = a ^ 5, d = a + 9, e = a << 2, f = a * a, g = a - 4, h = a | 64, i = a * 7, j = a * 11, k = ~a;
    int stage = 0;
    for (int round = 0; round < 4; round++) {
        try {
            stage = 1, b += c, x *= 1.5;
            d += fail_on(when == round);
            stage = 2, e ^= d, f += g, k += j;
            h += fail_on(when == round + 4);
            stage = 3, i -= h, j += b, c++;
            g += fail_on(when == round + 8);
        } catch (int n) {
            a += stage * n + b + c + d + e + f + g + h + i + j + k + long(x);
        }
    }
    return a + b + c + d + e + f + g + h + i + j + k + stage + long(x);
}

// A loop that is entered both by returning and by unwinding, and has something to hoist.
OPAQUE long joins(long a, long b, int kind) {
    long sum = 0;
    try { fail_on(kind); } catch (int) {}
    for (int i = 0; i < 50 + zero; i++) sum += (a * b + 0x12345678) ^ i;
    return sum;
}

// The path that throws nothing needs no frame.
OPAQUE int seldom(int kind) {
    if (__builtin_expect(kind == 0, 1)) return 0;
    Noisy noisy{kind};
    return fail_on(kind);
}

OPAQUE long by_value(Large large, int kind) { return large.words[79] + fail_on(kind); }
OPAQUE int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
    return fail_on(a + b + c + d + e + f + g + h + i + j);
}
OPAQUE char *here() { return (char *)__builtin_frame_address(0); }

// Unwinding must give back the room that the call made for its arguments.
OPAQUE bool keeps_its_stack(int size) {
    alignas(64) volatile char aligned[64] = {1};
    volatile char *dynamic = (char *)__builtin_alloca(size);
    dynamic[0] = 2;
    Large large = {};
    char *before = here();
    for (int i = 0; i < 3; i++) {
        try { by_value(large, 1); } catch (int) { aligned[0] += dynamic[0]; }
        try { many(1, 0, 0, 0, 0, 0, 0, 0, 0, 0); } catch (int) { aligned[0]++; }
    }
#ifdef CHECK_STACK // clang's own build loses the room.
    if (here() != before) __builtin_trap();
#endif
    return aligned[0] == 10;
}

#ifdef __x86_64__
__attribute__((preserve_none))
#endif
OPAQUE long careless(long n, int kind) { return fail_on(kind) + pressure(n, 1, 99); }
OPAQUE long careful(long n, int kind) {
    long a = n * zero + 5, b = n + zero, c = n ^ zero;
    try { return careless(a + b, kind) + a * b + c; } catch (int) { return a - b * c; }
}

namespace std { void (*set_unexpected(void (*)()) noexcept)(); }
OPAQUE int only_numbers(int kind) throw(int, double) { return fail_on(kind); }

template <int N> OPAQUE int in_comdat(int kind) {
    Noisy noisy{N};
    return fail_on(kind) + N;
}

int main() {
    for (int kind = 0; kind < 7; kind++) printf("= %d\n", choose(kind));
    for (int when = 0; when < 13; when++) printf("%ld ", pressure(3 + zero, 1.25, when));
    printf("\n%ld %ld %d\n", joins(3, 4, 0), joins(5, 6, 1), keeps_its_stack(40 + zero));
    printf("%ld %ld\n", careful(7, 0), careful(8, 1));
    std::set_unexpected([] { throw 99; });
    for (int kind = 0; kind < 4; kind++) {
        try { printf("%d\n", only_numbers(kind)); } catch (int n) { printf("int %d\n", n); } catch (double) { printf("double\n"); }
        try { printf("%d\n", seldom(kind) + in_comdat<5>(kind)); } catch (...) { printf("caught\n"); }
    }
}

// Small functions that give every pass something to do. `main` takes each down all its paths and prints every result.
int printf(const char *, ...);

#define APART __attribute__((noinline))

typedef unsigned u32;
typedef unsigned long long u64;
struct node { struct node *next; short key; unsigned char tag; u64 weight; };
struct block { u32 words[6]; };

u32 state = 12345, table[16];
volatile u32 port;

APART u32 next(void) { return (state = state * 1103515245 + 12345) >> 7; }

APART u32 digest(const u32 *words, u32 count) {
    u32 sum = count;
    while (count--) sum = (sum << 5 | sum >> 27) + *words++;
    return sum;
}

APART u32 ten(u32 a, u32 b, u32 c, u32 d, u32 e, u32 f, u32 g, u32 h, u32 i, u32 j) {
    return a + 3 * b + 5 * c + 7 * d + 9 * e + (f ^ g >> 1) + (h << 2) - (i & j) + j;
}

APART u32 stack_arguments(u32 a, u32 b) { return ten(a, b, 1, a + b, 2, 3, a ^ b, b, a, 77) - ten(b, 1, 2, 3, a, 5, 6, 7, 8, a); }

APART u32 tail_call(u32 a, u32 b) { return a & 1 ? stack_arguments(b, a) : digest(table, b & 15); }

APART u32 pressure(u32 a, u32 b) {
    u32 c = next(), d = next(), e = next(), f = next(), g = next(), h = next(), i = next(), j = next(), k = next();
    u32 l = next(), m = next(), n = next(), o = next();
    for (u32 round = 0; round < (a & 3) + 1; round++) {
        c += d ^ o, d -= e >> 3, e ^= f + b, f += g << 1, g -= h | 5, h ^= i + round, i += j;
        if (next() & 64) j -= k, k ^= l, l += m;
        m -= n, n ^= o + c, o += d;
    }
    return ten(c, d, e, f, g, h, i, j, k, l) ^ m ^ (n - o);
}

APART u32 rotation(u32 a, u32 b) {
    u32 c = 7, d = a ^ b;
    for (u32 left = b & 7; left; left--) {
        u32 old = a;
        a = b, b = c, c = d + left, d = old;
    }
    return a - 2 * b + 4 * c - 8 * d;
}

APART u32 diamonds(u32 a, u32 b) {
    if (a & 4) table[a & 15] = b; else state += b;
    if ((int)a < (int)b) a -= table[b & 15]; else if (a & 2) b ^= state;
    if (a > b) port = a;
    if ((signed char)a >= (short)b) table[3]++;
    return (a == b ? 9 : a) + (b & 8 ? b >> 3 : port);
}

APART u32 shared_tails(u32 a, u32 b) {
    if (a & 1) {
        port = a;
        table[1] += next(), table[2] ^= b;
    } else if (a & 2) {
        state ^= a;
        table[4] = next(), port = b, table[2] ^= b;
    } else {
        table[5] = next(), port = b, table[2] ^= b;
    }
    return port;
}

APART u32 by_table(u32 a, u32 b) {
    switch (a % 9) {
    case 0: return b * state;
    case 1: case 5: return b >> 3;
    case 2: state++; return -b;
    case 3: return b / (a | 1);
    case 4: return __builtin_bswap32(b);
    case 6: return (int)b >> (a & 31);
    default: return __builtin_ctz(b | 256);
    }
}

APART u32 invariants(u32 a, u32 b) {
    u32 sum = 0;
    for (u32 row = 0; row < (a & 3) + 1; row++)
        for (u32 column = row; column < (b & 7); column++) {
            sum += table[column] * 0x01020305 + (next() & 0x00ff00ff);
            if (sum & 16) table[row] ^= 0x12345678;
        }
    return sum;
}

APART void fill(u32 *words, u32 count) { while (count--) words[count] = next(); }

APART u32 scopes(u32 a, u32 b) {
    u32 kept[3];
    fill(kept, 3);
    if (a & 1) {
        u32 first[5];
        fill(first, 5);
        b += digest(first, 5);
    }
    {
        u32 second[4];
        fill(second, 4);
        second[b & 3] = a;
        b ^= digest(second, 4);
    }
    return b + digest(kept, 3);
}

APART u32 odd_frame(u32 a, u32 b) {
    _Alignas(64) u32 aligned[4];
    u32 varying[(a & 3) + 1];
    fill(aligned, 4), fill(varying, (a & 3) + 1);
    return aligned[b & 3] + varying[0] + digest(varying, a & 3) + (u32)(unsigned long)aligned % 64;
}

APART u32 by_value(struct block block, u32 at) { return block.words[at % 6] += 5, digest(block.words, 6); }

APART u32 copies(u32 a, u32 b) {
    struct block block;
    fill(block.words, 6);
    return by_value(block, a) ^ block.words[b % 6];
}

APART u32 aliases(u32 *p, u32 *q) {
    u32 old = *q;
    *p = old + 1;
    ((unsigned char *)q)[1] ^= 3;
    p[1] = *q + *p;
    return q[1] - old;
}

APART u32 overlaps(u32 a, u32 b) { return aliases(table + (a & 1), table + (b & 1)); }

APART u64 walk(struct node *node, short least) {
    u64 sum = 0;
    for (; node; node = node->next)
        if (node->key >= least) sum += node->weight << (node->tag++ & 63);
    return sum;
}

APART u32 wide(u32 a, u32 b) {
    struct node last = {0, a, b, (u64)a * b}, first = {&last, b, a, (u64)state << 20 | a};
    u64 sum = walk(&first, a >> 9) - first.weight;
    return (sum < last.weight ? sum >> 32 : sum) + first.tag + last.tag;
}

APART double mix(double x, float y, int n) {
    for (; n > 0; n--) x = x < y ? x * 1.5 + y : x / 3 - n;
    return x;
}

APART u32 floats(u32 a, u32 b) {
    double x = a & 255, y = mix(x, b & 127, a >> 8 & 3);
    return (int)(8 * (mix(y, x, 2) - x + y));
}

APART u32 recursion(u32 a, u32 b) { return (a &= 7) < 2 ? b : recursion(a - 1, b + a) * 3 ^ recursion(a - 2, b); }

int main(void) {
    static u32 (*const volatile all[])(u32, u32) = {
        stack_arguments, tail_call, pressure, rotation, diamonds, shared_tails, by_table, invariants,
        scopes, odd_frame, copies, overlaps, wide, floats, recursion,
    };
    static const u32 edges[] = {0, 1, 2, 0x7fffffff, 0x80000000, 0xffffffff};
    fill(table, 16);
    for (u32 round = 0; round < 24; round++) {
        u32 a = round < 6 ? edges[round] : next(), b = round % 3 ? next() : edges[round / 4];
        for (u32 at = 0; at < sizeof all / sizeof *all; at++) printf("%x ", all[at](a, b));
        printf("%x %x %x\n", digest(table, 16), state, port);
    }
    return 0;
}

// A little of everything that a reducer has to take apart.
struct machine { int stack[16]; int *top; const char *name; };
int report(const char *format, ...);
int counter = 3;
static const char *const names[] = { "push", "add", "times", "minus", "stop" };

int run(struct machine *m, const unsigned char *code, int limit) {
    int steps = 0;
    for (; steps < limit; steps++) {
        switch (*code++) {
        case 0: *++m->top = *code++; break;
        case 1: m->top[-1] += m->top[0]; m->top--; break;
        case 2: m->top[-1] *= m->top[0]; m->top--; break;
        case 3: counter = m->top[-1] - m->top[0]; break;
        case 4: return steps;
        default: report("%s: no opcode %d\n", m->name, code[-1]);
        }
        report("%s\n", names[code[-1] % 5]);
    }
    return -1;
}

int threaded(const unsigned char *code, int value) {
    static void *const labels[] = { &&twice, &&less, &&done };
    goto *labels[*code++];
twice: value += value; goto *labels[*code++];
less: value--; goto *labels[*code++];
done: return value;
}

// More values live across calls than there are registers to keep them in.
long crowded(const long *in, int count) {
    long a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5], g = in[6], h = in[7];
    for (int i = 0; i < count; i++) {
        a += b ^ report("%ld", h); b ^= c; c += d; d ^= e; e += f; f ^= g; g += h; h ^= a;
    }
    return a + b + c + d + e + f + g + h;
}

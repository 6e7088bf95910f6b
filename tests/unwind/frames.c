// One function for each shape of frame.

#define OUTLINED __attribute__((noinline))

typedef unsigned long word;

word mix(word *cells, word a, word b, word c, word d, word e, word f, word g);

static word call(word *cells, word n) { return mix(cells, n, 2, 3, 4, 5, 6, n + 1); }

OUTLINED word leaf(word n) {
    volatile word cells[30];
    for (int i = 0; i < 30; i++) cells[i] = n * i;
    return cells[n % 30];
}

OUTLINED word early_exit(word *cells, word n) {
    if (n & 1) return n;
    word a = call(cells, n), b = call(cells, a), c = call(cells, b);
    return a * b + c * n;
}

OUTLINED word many_exits(word *cells, word n) {
    word a = call(cells, n);
    if (n == 1) return leaf(a & 255);
    if (n == 2) return early_exit(cells, a);
    return a + call(cells, a);
}

OUTLINED word variable(word n) {
    word cells[n + 1];
    cells[0] = n;
    word first = call(cells, n);
    return first + cells[0];
}

OUTLINED word realigned(word n) {
    _Alignas(128) word cells[2] = {n};
    word first = call(cells, n);
    return first + call(cells, (word)cells & 127);
}

OUTLINED word both(word n) {
    _Alignas(64) word fixed[2] = {n};
    word cells[n + 1];
    cells[0] = call(fixed, (word)fixed & 63);
    return call(cells, n) + fixed[0];
}

word all_frames(word rounds) {
    word total = 0;
    for (word n = 0; n < rounds; n++) {
        word cell = n;
        total += leaf(n) + variable(n) + realigned(n) + both(n) + early_exit(&cell, n);
        total += many_exits(&cell, n);
    }
    return total;
}

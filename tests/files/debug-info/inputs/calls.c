#include "calls.h"

volatile int seen;

__attribute__((noinline)) int leaf(int n) {
    seen = n;
    return seen + 1;
}

static int outer(int n) {
    seen = 2;
    return inner(n) * 3;
}

int main(int count, char **words) {
    seen = 1;
    return outer(count) != 21;
}

int leaf(int);

static inline int inner(int n) {
    return leaf(n) + 5;
}

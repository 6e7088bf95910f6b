#ifdef LIBRARY
__thread int exported = 5;
static __thread int own[2] = {6, 7};
static int one(void) { return 1; }
static void *choose(void) { return one; }
int chosen(void) __attribute__((ifunc("choose")));
static int hidden(void) __attribute__((ifunc("choose")));
int (*volatile pointer)(void);
int bump(void) {
    pointer = hidden;
    return ++exported + ++own[1] + hidden() + pointer();
}
#else
int printf(const char *, ...), bump(void), chosen(void);
extern __thread int exported;
int main(void) {
    int first = bump(), second = bump();
    printf("%d %d %d %d\n", first, second, exported, chosen());
}
#endif

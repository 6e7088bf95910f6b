#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int table[4] = {1, 2, 3, 4};
static jmp_buf back;

__attribute__((noinline)) int pick(int n) {
    switch (n) {
    case 0: return puts("zero");
    case 1: return table[1];
    case 2: return rand() & 0;
    case 3: longjmp(back, 1);
    case 4: return getchar();
    }
    return 0;
}

int main(int count, char **words) {
    int (*volatile indirect)(int) = pick;
    char local[8] = "";
    if (count > 1 && !strcmp(words[1], "stack")) {
        char *volatile start = local;
        return start[count + 6];
    }
    if (setjmp(back) == 0) indirect(3);
    if (count == 1) return printf("picked %d\n", indirect(1)) < 0;
    if (!strcmp(words[1], "global")) return table[count + 2];
    if (!strcmp(words[1], "overflow")) return 0x7fffffff + count;
    return ((int (*)(long))indirect)(1);
}

#ifdef PROFILE
static int depth;
__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *site) {
    printf("%d enter %s\n", depth++, function == main ? "main" : function == pick && site > (void *)main ? "pick" : "?");
}
__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *site) { puts("exit"); }
#endif

// Runs a kernel with a thread for each work-item: `host KERNEL GRID_X GRID_Y GROUP_X GROUP_Y N IN...`.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 512 };
static unsigned in[WORDS], out[WORDS], n, group[2], size[2];
static _Thread_local unsigned item[2];
static void (*kernel)(unsigned *, const unsigned *, unsigned);
static pthread_barrier_t barrier;

unsigned host_number(int which) { return which < 2 ? item[which] : which < 4 ? group[which - 2] : size[0]; }
void host_barrier(void) { pthread_barrier_wait(&barrier); }

static void *work(void *number) {
    item[0] = (size_t)number % size[0];
    item[1] = (size_t)number / size[0];
    kernel(out, in, n);
    return 0;
}

int main(int count, char **words) {
    char name[256];
    snprintf(name, sizeof name, "__clang_ocl_kern_imp_%s", words[1]);
    kernel = dlsym(dlopen(0, RTLD_NOW), name);
    size[0] = atoi(words[4]), size[1] = atoi(words[5]), n = atoi(words[6]);
    for (int at = 7; at < count; at++) in[at - 7] = atol(words[at]);
    size_t threads = size[0] * size[1];
    pthread_t running[1024];
    pthread_barrier_init(&barrier, 0, threads);
    for (group[1] = 0; group[1] < atoi(words[3]); group[1]++)
        for (group[0] = 0; group[0] < atoi(words[2]); group[0]++) {
            for (size_t at = 0; at < threads; at++) pthread_create(&running[at], 0, work, (void *)at);
            for (size_t at = 0; at < threads; at++) pthread_join(running[at], 0);
        }
    for (int at = 0; at < WORDS; at++) printf("%d\n", out[at]);
}

// Runs each function on a stack that ends in one guard page, with more memory below that.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

void fixed(void), aligned(void), variable(void);
void touch(volatile char *lowest) { *lowest = 1; }

int main(void) {
    void (*functions[])(void) = {fixed, aligned, variable};
    for (int i = 0, status; i < 3; i++) {
        if (fork() == 0) {
            char *memory = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(memory + (1 << 20) - 40960, 4096, PROT_NONE);
            ucontext_t outer, inner;
            getcontext(&inner);
            inner.uc_stack.ss_sp = memory, inner.uc_stack.ss_size = 1 << 20, inner.uc_link = &outer;
            makecontext(&inner, functions[i], 0);
            swapcontext(&outer, &inner);
            _exit(0);
        }
        wait(&status);
        printf(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV ? "stopped " : "passed ");
        fflush(stdout);
    }
    printf("\n");
}

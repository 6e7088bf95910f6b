// Runs all_frames under the trap flag. After each instruction, the unwinder must reach the return address in `step`
// and find there the values that `step` put into the callee-saved registers.

#include <signal.h>
#include <stdio.h>
#include <unwind.h>

typedef unsigned long word;

word step(word rounds);
extern char resumed[], stepped[];
__asm__(".text\n"
        "step: .cfi_startproc\n"
        ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        "mov $3, %ebx; mov $6, %ebp; .irp n, 12, 13, 14, 15; mov $\\n, %r\\n; .endr\n"
        "push %rax; pushf; orw $0x100, (%rsp); popf\n"
        "call all_frames\n"
        "resumed: pushf; andw $~0x100, (%rsp); popf\n"
        "stepped: pop %rcx\n"
        ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
        "ret; .cfi_endproc");

static volatile word steps, lost;

word mix(word *cells, word a, word b, word c, word d, word e, word f, word g) {
    return *cells = *cells * 31 + a + b * c + d * e + f * g;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *is_found) {
    static const int saved[] = {3, 6, 12, 13, 14, 15};
    char *address = (char *)_Unwind_GetIP(frame);
    if (address < resumed || address > stepped) return _URC_NO_REASON;
    int matches = 0;
    for (int i = 0; i < 6; i++) matches += _Unwind_GetGR(frame, saved[i]) == (word)saved[i];
    *(int *)is_found = matches == 6;
    return _URC_END_OF_STACK;
}

static void on_step(int signal) {
    int is_found = 0;
    _Unwind_Backtrace(visit, &is_found);
    steps++;
    lost += !is_found;
}

int main(void) {
    signal(SIGTRAP, on_step);
    printf("%lu\n", step(4));
    fprintf(stderr, "lost the caller at %lu of %lu steps\n", lost, steps);
    return lost > 0 || steps < 1000;
}

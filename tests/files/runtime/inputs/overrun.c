void *memset(void *, int, __SIZE_TYPE__);

__attribute__((noinline)) int overrun(int size) {
    volatile int below = size;
    char buffer[16];
    memset(buffer, 'x', size);
    return below + *(volatile char *)buffer;
}

int main(int count, char **words) { return overrun(count > 1 ? 40 : 16) != 16 + 'x'; }

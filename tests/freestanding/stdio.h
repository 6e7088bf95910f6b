#include <stddef.h>

/* Knows %c, %s, %d, %u, %x and %X, with a zero-padded width and the sizes l, ll and z. */
int printf(const char *format, ...);
int puts(const char *text);
int putchar(int character);

#include "answer.h"
int base = 40;
int answer(void) { return base + 2; }

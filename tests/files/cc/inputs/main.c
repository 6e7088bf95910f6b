#include "answer.h"
#include <stdio.h>
int from_assembly(void);
int main(void) { printf("%d %d\n", answer(), from_assembly()); }

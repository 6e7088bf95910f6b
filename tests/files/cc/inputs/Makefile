program: main.o answer.o seven.o
	$(CC) $^ -o $@
CFLAGS = -O2 -MMD -Werror
-include *.d

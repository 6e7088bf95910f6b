int puts(const char *);

int main(int count, char **words) {
    for (int at = 1; at < count; at++)
        puts(words[at]);
    return 0;
}

/*
 * Heap errors that neither crash nor take an edge of their own. The second argument names one, and
 * one input in as many as the third says has it.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-*): the errors are the point. */

#define APART __attribute__((noinline))
#define SIZE 13

static volatile char sink;
static char spare[SIZE], *early, *volatile kept;
static size_t other_bits;

/* Hides from the compiler where a pointer came from. */
static char *veil(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

/* As xmalloc does, it stands between malloc and every caller. */
static APART char *allocate(size_t size)
{
    return veil(malloc(size));
}

static char *block(void)
{
    return veil(memset(allocate(SIZE), 'x', SIZE));
}

/* `bad` is 1 or 0. */
static volatile char *pick(size_t bad, const char *good, const char *other)
{
    return veil((void *)((uintptr_t)good + bad * ((uintptr_t)other - (uintptr_t)good)));
}

static APART void read_after(size_t bad)
{
    sink = (kept = block())[SIZE - 1 + bad];
}

static APART void read_before(size_t bad)
{
    sink = *((kept = block()) - bad);
}

static APART void write_before(size_t bad)
{
    *(volatile char *)((kept = block()) - bad) = 0;
}

static APART void read_freed(size_t bad)
{
    char *bytes = block();
    volatile char *chosen = pick(bad, spare, bytes);

    free(bytes);
    sink = chosen[SIZE - 1];
}

static APART void write_freed(size_t bad)
{
    char *bytes = block();
    volatile char *chosen = pick(bad, spare, bytes);

    free(bytes);
    chosen[SIZE - 1] = 'y';
}

static APART void in_early_block(size_t bad)
{
    sink = early[SIZE - 1 + bad];
}

/* The first error, which is the commoner, must not blind the guard to the second. */
static APART void twice_in_early_block(size_t bad)
{
    in_early_block(bad & other_bits);
    sink = early[SIZE - 1 + (bad & (other_bits % 8 == 0))];
}

static APART void endless_string(size_t bad)
{
    char *text = kept = allocate(SIZE);

    memset(text, 'x', SIZE - 1);
    *pick(bad, text + SIZE - 1, spare) = 0;
    sink = (char)strlen(text);
}

static APART void behind_read(size_t bad)
{
    char *bytes = allocate(SIZE);

    read_after(1);
    *(volatile char *)&bytes[SIZE - 1 + bad] = 0;
    free(bytes);
}

static APART void behind_read_of_same_block(size_t bad)
{
    read_after(1);
    *(volatile char *)&kept[SIZE - 1 + bad] = 0;
}

static APART void behind_early_read(size_t bad)
{
    in_early_block(1);
    write_freed(bad);
}

/* The index leads from one slot of the guard to another, and out of the C library's heap. */
static APART void into_other_block(size_t bad)
{
    char *first = block();

    for (int i = 0; i < 64; i++)
        kept = block();
    *(volatile char *)&first[bad * 60 * 3 * 4096] = 'y';
}

/* No error: a child must not write to its parent's blocks. */
static APART void in_own_heap(size_t bad)
{
    char *bytes = block();

    if (fork() == 0) {
        bytes[0] = (char)(bytes[1] == 'x' ? bad : (size_t) * (volatile char *)veil(NULL));
        free(bytes);
        _exit(0);
    }
    wait(NULL);
    if (veil(bytes)[0] != 'x')
        abort();
    free(bytes);
}

/* One leak that every input has, one that few have, and a block that is only never freed. */
static APART void leak(size_t bad)
{
    allocate(100);
    char *bytes = allocate(200);
    kept = allocate(300);
    free((void *)pick(bad, bytes, NULL));
}

static APART void unset(size_t bad)
{
    char *bytes = kept = allocate(SIZE);

    *pick(bad, bytes + 5, spare) = 0;
    memcpy(spare, veil(bytes), SIZE); /* a copy decides nothing */
    if (veil(bytes)[5])
        sink = 1;
}

/* NOLINTEND(clang-analyzer-*) */

/* clang-format off */
#define ERROR(name) {#name, name}
static const struct {
    const char *name;
    void (*commit)(size_t bad);
} errors[] = {
    ERROR(read_after), ERROR(read_before), ERROR(write_before), ERROR(read_freed),
    ERROR(write_freed), ERROR(in_early_block), ERROR(endless_string), ERROR(behind_read),
    ERROR(behind_read_of_same_block), ERROR(behind_early_read), ERROR(into_other_block),
    ERROR(in_own_heap), ERROR(leak), ERROR(unset), ERROR(twice_in_early_block),
};
/* clang-format on */

int main(int argc, char **argv)
{
    uint64_t words[2] = {0};

    if (argc != 4) {
        fputs("usage: rare FILE ERROR ONE_IN\n", stderr);
        return 2;
    }
    early = block();
    if (read(open(argv[1], O_RDONLY), words, sizeof(words)) < 0)
        return 2;
    uint64_t hash = (words[0] ^ words[0] >> 29) * 0x9e3779b97f4a7c15 + words[1];
    hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9 >> 32;
    other_bits = hash >> 20;
    hash += hash == 0; /* which is that of zeroes, and so not rare */
    for (size_t i = 0; i < sizeof(errors) / sizeof(*errors); i++)
        if (strcmp(argv[2], errors[i].name) == 0)
            errors[i].commit(hash % strtoul(argv[3], NULL, 10) == 0);
    return 0;
}

/*
 * Heap errors that do not crash. The second argument names one, and an input that starts with '!'
 * sets it off.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-*): the errors are the point. */

#define APART __attribute__((noinline))

static volatile size_t size = 13;
static volatile char sink;
static unsigned char input[64];

/* Hides from the compiler where a pointer came from. */
static char *veil(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static char *block(void)
{
    return memset(veil(malloc(size)), 'x', size);
}

static APART void none(void)
{
    char *text = block();

    text[size - 1] = '\0';
    sink = (char)(strlen(text) + !strchr(text, 'y') + !memchr(text, 'y', size));
    free(veil(strdup(text)));
    free(text);
}

static APART void read_after(void)
{
    sink = block()[size];
}

static APART void write_after(void)
{
    char *bytes = block();

    bytes[size] = 0;
    free(veil(bytes));
}

static APART void read_before(void)
{
    sink = block()[-1];
}

/* The byte is the top of the size that glibc keeps there, and so is 0 anyway. */
static APART void write_before(void)
{
    char *bytes = block();

    bytes[-1] = 0;
    free(veil(bytes));
}

static APART void write_before_kept(void)
{
    *veil(block() - 1) = 'x';
    sink = 0;
}

static APART void write_before_exit(void)
{
    write_before_kept();
    _exit(0);
}

static APART void read_freed(void)
{
    char *bytes = block(), *copy = veil(bytes);

    free(bytes);
    sink = copy[size - 1];
}

static APART void write_freed(void)
{
    char *bytes = block(), *copy = veil(bytes);

    free(bytes);
    *(volatile char *)&copy[size - 1] = 'x';
}

/* glibc has handed the same address out again, and so takes the second free for a first. */
static APART void free_twice(void)
{
    char *bytes = block(), *copy = veil(bytes);

    free(bytes);
    block();
    free(copy);
    sink = 0;
}

/* What lies before the pointer looks to glibc like the size of a block. */
static APART void free_inside(void)
{
    uint64_t *words = (uint64_t *)veil(calloc(16, sizeof(*words)));

    words[1] = 0x21;
    free(veil(words + 2));
    sink = 0;
}

static APART void after_calloc(void)
{
    sink = veil(calloc(size, 3))[size * 3];
}

static APART void after_realloc(void)
{
    sink = veil(realloc(block(), size + 2))[size + 2];
}

static APART void before_realloc(void)
{
    char *bytes = block(), *copy = veil(bytes);

    veil(realloc(bytes, size + 1));
    sink = copy[0];
}

static APART void after_memalign(void)
{
    sink = veil(memalign(64, size))[size];
}

static APART void write_after_page(void)
{
    veil(memalign(4096, size))[size] = 0;
}

static APART void endless_string(void)
{
    sink = (char)strlen(block());
}

static APART void long_read_call(void)
{
    sink = (char)read(open("/dev/zero", O_RDONLY), block(), size + 1);
}

static void *thread_main(void *unused)
{
    read_after();
    return unused;
}

static APART void in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

static APART void in_child(void)
{
    if (fork() == 0) {
        read_after();
        _exit(0);
    }
    wait(NULL);
}

static APART void many_blocks(void)
{
    for (int i = 0; i < 40000; i++)
        block();
}

static APART void after_many_blocks(void)
{
    many_blocks();
    read_after();
}

static APART void needs_alignment(void)
{
    __asm__ volatile("movaps %%xmm0, (%0)" : : "r"(malloc(size + 16)) : "memory");
    if ((uintptr_t)veil(malloc(size)) % 16)
        exit(3);
}

/* As GLib's slices do. With 16 bytes of room after it, the block would be aligned by luck. */
static APART void needs_wide_alignment(void)
{
    if ((uintptr_t)veil(memalign(1024, 1008)) % 1024)
        abort();
}

/* As Rust's hash tables do, whose keys are random. */
static APART void seldom_needs_alignment(void)
{
    char *volatile table = malloc(size + 16);
    uint8_t chance = 1;

    getrandom(&chance, sizeof(chance), 0);
    uintptr_t mask = chance % 16 ? ~(uintptr_t)15 : ~(uintptr_t)0;
    __asm__ volatile("movdqa (%0), %%xmm0" : : "r"((uintptr_t)table & mask) : "xmm0", "memory");
}

static APART void may_need_alignment(void)
{
    if (__builtin_ia32_rdtsc() % 7 < 4)
        needs_alignment();
}

static APART void after_aligned(void)
{
    needs_alignment();
    read_after();
}

/* No edge tells the index that is too large from the others. */
static APART void no_new_edge(void)
{
    sink = block()[input[1] % (size + 1)];
}

/* NOLINTEND(clang-analyzer-*) */

/* clang-format off */
#define ERROR(name) {#name, name}
static const struct {
    const char *name;
    void (*commit)(void);
} errors[] = {
    ERROR(none), ERROR(read_after), ERROR(write_after), ERROR(read_before), ERROR(write_before),
    ERROR(write_before_kept), ERROR(write_before_exit), ERROR(read_freed), ERROR(write_freed),
    ERROR(free_twice), ERROR(free_inside), ERROR(after_calloc), ERROR(after_realloc),
    ERROR(before_realloc), ERROR(after_memalign), ERROR(endless_string), ERROR(long_read_call),
    ERROR(in_thread), ERROR(in_child), ERROR(many_blocks), ERROR(after_many_blocks),
    ERROR(needs_alignment), ERROR(after_aligned), ERROR(no_new_edge), ERROR(write_after_page),
    ERROR(may_need_alignment), ERROR(needs_wide_alignment), ERROR(seldom_needs_alignment),
};
/* clang-format on */

int main(int argc, char **argv)
{
    FILE *file = argc > 2 ? fopen(argv[1], "rb") : NULL;

    if (!file) {
        fputs("usage: heap FILE ERROR [BLOCK_SIZE]\n", stderr);
        return 2;
    }
    if (argc > 3)
        size = strtoul(argv[3], NULL, 10);
    int is_set_off = fread(input, 1, sizeof(input), file) > 0 && input[0] == '!';
    fclose(file);
    for (size_t i = 0; i < sizeof(errors) / sizeof(*errors); i++) {
        if (strcmp(argv[2], errors[i].name) == 0) {
            (is_set_off ? errors[i].commit : none)();
            return 0;
        }
    }
    return 2;
}

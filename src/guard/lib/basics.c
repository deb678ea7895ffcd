#include "guard/lib/basics.h"

#include <fcntl.h>

/* Below this, a string instruction takes longer to start than a loop takes in all. */
#define LONG_STRING 512

typedef uint64_t vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word __attribute__((aligned(1), may_alias));

uint64_t map_memory(uint64_t address, uint64_t size, int protection, int flags)
{
    long result = sys(__NR_mmap, address, size, protection, MAP_ANONYMOUS | flags, -1, 0);

    return sys_failed(result) ? 0 : (uint64_t)result;
}

void bytes_fill(uint64_t address, uint8_t value, uint64_t size)
{
    uint64_t eight = value * UINT64_C(0x0101010101010101), end = address + size;
    const vector sixteen = {eight, eight};

    if (size >= LONG_STRING) {
        __asm__ volatile("rep stosb" : "+D"(address), "+c"(size) : "a"(value) : "memory");
    } else if (size >= sizeof(vector)) {
        for (; address + sizeof(vector) < end; address += sizeof(vector))
            *(volatile vector *)address = sixteen;
        *(vector *)(end - sizeof(vector)) = sixteen;
    } else if (size >= sizeof(word)) {
        *(word *)address = *(word *)(end - sizeof(word)) = eight;
    } else {
        for (; address < end; address++)
            *(volatile uint8_t *)address = value;
    }
}

void bytes_copy(uint64_t to, uint64_t from, uint64_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static bool is_all(uint64_t address, uint64_t eight, uint64_t size)
{
    const vector sixteen = {eight, eight};
    const vector *at = (const vector *)address, *last = (const vector *)(address + size) - 1;
    vector other = *last ^ sixteen;

    for (; at + 3 < last; at += 4)
        other |= (at[0] ^ sixteen) | (at[1] ^ sixteen) | (at[2] ^ sixteen) | (at[3] ^ sixteen);
    for (; at < last; at++)
        other |= *at ^ sixteen;
    return !(other[0] | other[1]);
}

uint64_t bytes_find_other(uint64_t address, uint8_t value, uint64_t size)
{
    if (size >= sizeof(vector) && is_all(address, value * UINT64_C(0x0101010101010101), size))
        return 0;
    for (uint64_t end = address + size; address < end; address++)
        if (*(const uint8_t *)address != value)
            return address;
    return 0;
}

uint64_t read_hex(const char **at)
{
    uint64_t value = 0;

    for (; (**at >= '0' && **at <= '9') || (**at >= 'a' && **at <= 'f'); ++*at)
        value = value << 4 | (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    return value;
}

void read_lines(const char *path, char separator, char *line, size_t size,
                void (*take)(const char *line))
{
    long fd = sys(__NR_open, path, O_RDONLY | O_CLOEXEC);
    char text[GUARD_PAGE];
    size_t length = 0;

    for (long got; (got = sys(__NR_read, fd, text, sizeof(text))) > 0;) {
        for (long i = 0; i < got; i++) {
            char next = text[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
            if (next == separator) {
                line[length] = '\0';
                take(line);
                length = 0;
            } else if (length + 1 < size) {
                line[length++] = next;
            }
        }
    }
    sys(__NR_close, fd);
}

/* Compilers call these for assignments of structs, even in freestanding code. */
void *memset(void *to, int value, size_t size);
void *memcpy(void *to, const void *from, size_t size);

__attribute__((used)) void *memset(void *to, int value, size_t size)
{
    bytes_fill((uint64_t)to, (uint8_t)value, size);
    return to;
}

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size)
{
    bytes_copy((uint64_t)to, (uint64_t)from, size);
    return to;
}

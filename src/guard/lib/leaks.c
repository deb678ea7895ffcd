#include "guard/lib/leaks.h"

#include <sys/uio.h>

#include "guard/lib/pages.h"
#include "guard/lib/process.h"
#include "guard/lib/span.h"

#define CHUNK_PAGES 16
/* In a mapping larger than this, only the pages that are in memory are read. */
#define SPARSE_SIZE (4 << 20)

/* The C library's `exit` is shorter than this, and what it calls saves the registers first. */
#define EXIT_SIZE 96
#define SAVED_REGISTERS_SIZE 48

void libc_exit(int) __asm__("exit") OPTIONAL;

enum mark {
    MARK_NONE,
    MARK_REACHED,
    MARK_INDIRECT, /* lost only because another block is */
};

typedef uint64_t word __attribute__((aligned(1), may_alias));

static struct {
    struct guard_block **live, **waiting; /* the first by address, which is also by age */
    uint64_t n_live, n_waiting;
    const struct guard_block *origin; /* of the present walk, which must not mark it */
    enum mark mark;
    uint64_t *chunk;
    uint64_t stack_pointer;
} scan;

static void sort_live(void)
{
    for (uint64_t gap = scan.n_live; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (uint64_t i = gap; i < scan.n_live; i++) {
            struct guard_block *block = scan.live[i];
            uint64_t at = i;
            for (; at >= gap && scan.live[at - gap]->pages > block->pages; at -= gap)
                scan.live[at] = scan.live[at - gap];
            scan.live[at] = block;
        }
    }
}

/* A pointer into a block, or just past it, keeps it alive. */
static void follow(uint64_t pointer)
{
    uint64_t low = 0, high = scan.n_live;

    if (pointer - GUARD_STRICT_BASE >= GUARD_STRICT_SIZE)
        return;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (scan.live[middle]->span.start <= pointer)
            low = middle + 1;
        else
            high = middle;
    }
    struct guard_block *block = low ? scan.live[low - 1] : NULL;
    if (block && pointer - block->span.start <= block->span.size && block->mark == MARK_NONE &&
        block != scan.origin) {
        block->mark = (uint8_t)scan.mark;
        scan.waiting[scan.n_waiting++] = block;
    }
}

static void follow_all(uint64_t start, uint64_t size)
{
    for (uint64_t at = 0; at + sizeof(word) <= size; at += sizeof(word))
        follow(*(const word *)(start + at));
}

/* Through the kernel, since a page may fault although its mapping is readable. */
static void scan_range(uint64_t start, uint64_t end, bool is_sparse)
{
    while (start < end) {
        uint64_t size = LESSER(end - start, CHUNK_PAGES * GUARD_PAGE - start % GUARD_PAGE);
        uint64_t resident[CHUNK_PAGES / 8] = {0};
        struct iovec to = {scan.chunk, size}, from = {(void *)start, size};
        if (is_sparse && sys(__NR_mincore, start, size, resident) == 0 &&
            !(resident[0] | resident[1])) {
            start += size;
            continue;
        }
        long got = sys(__NR_process_vm_readv, sys(__NR_gettid), &to, 1, &from, 1, 0);
        follow_all((uint64_t)scan.chunk, (uint64_t)GREATER(got, 0));
        start = got == (long)size ? start + size
                                  : round_up(start + (uint64_t)GREATER(got, 0) + 1, GUARD_PAGE);
    }
}

static void walk(void)
{
    while (scan.n_waiting) {
        const struct guard_span *span = &scan.waiting[--scan.n_waiting]->span;
        scan_range(span->start, span->start + span->size, false);
    }
}

/* The frames that `exit` has made lie over dead ones, whose pointers would show through their gaps.
 */
static uint64_t skip_frames_of_exit(uint64_t from, uint64_t end)
{
    for (uint64_t at = end - sizeof(word); libc_exit && at >= from + SAVED_REGISTERS_SIZE;
         at -= sizeof(word))
        if (*(const word *)at - (uint64_t)libc_exit - 1 < EXIT_SIZE)
            return at - SAVED_REGISTERS_SIZE;
    return from;
}

/* "START-END rw-p" */
static void scan_mapping(const char *line)
{
    uint64_t start = read_hex(&line);

    line++;
    uint64_t end = read_hex(&line);
    if (line[1] != 'r' || line[2] != 'w' || start - GUARD_STRICT_BASE < GUARD_STRICT_SIZE ||
        (start >= AGENT_BASE && start < AGENT_LIMIT))
        return;
    bool is_our_stack = scan.stack_pointer - start < end - start;
    scan_range(is_our_stack ? skip_frames_of_exit(scan.stack_pointer, end) : start, end,
               !is_our_stack && end - start > SPARSE_SIZE);
}

static __attribute__((noinline)) void scan_roots(void)
{
    char line[48];

    scan.stack_pointer = (uint64_t)__builtin_frame_address(0);
    scan.mark = MARK_REACHED;
    read_lines("/proc/self/maps", '\n', line, sizeof(line), scan_mapping);
    walk();
}

void leaks_find(void)
{
    __builtin_unwind_init(); /* puts the program's registers on the stack */
    scan.live = pages_for_us(2 * (STATE->count + 1) * sizeof(void *));
    scan.chunk = pages_for_us(CHUNK_PAGES * GUARD_PAGE);
    if (!scan.live || !scan.chunk)
        return;
    scan.waiting = scan.live + STATE->count + 1;
    for (uint64_t i = 0; i < STATE->capacity; i++)
        if (STATE->blocks[i].span.start && !STATE->blocks[i].span.freed)
            scan.live[scan.n_live++] = &STATE->blocks[i];
    sort_live();
    scan_roots();

    scan.mark = MARK_INDIRECT;
    for (uint64_t i = 0; i < scan.n_live; i++) {
        if (scan.live[i]->mark == MARK_NONE) {
            scan.origin = scan.waiting[scan.n_waiting++] = scan.live[i];
            walk();
        }
    }
    for (uint64_t i = 0; i < scan.n_live; i++) {
        const struct guard_span *span = &scan.live[i]->span;
        if (scan.live[i]->mark == MARK_NONE && !(span->allowances & GUARD_MAY_LEAK))
            span_complain(span, GUARD_LEAKED, span->start);
    }
}

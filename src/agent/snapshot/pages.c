#include "agent/snapshot/pages.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/abi.h"
#include "agent/core/sys.h"

#define MAX_DIRTY 16384
#define MAX_PAGES (4U << 20)
#define BATCH 512

/* Documentation/admin-guide/mm/pagemap.rst */
#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_SWAPPED (1ULL << 62)
#define ENTRY_OF_FILE (1ULL << 61)
#define ENTRY_EXCLUSIVE (1ULL << 56)

/* Read-only while the program runs, so that no wild write outlives its run. */
struct vault {
    int pagemap, server_memory;
    unsigned n_dirty;
    struct areas areas;
    uint64_t dirty[MAX_DIRTY]; /* addresses */
    uint8_t is_dirty[MAX_PAGES / 8];
    _Alignas(AGENT_PAGE) uint8_t contents[MAX_DIRTY][AGENT_PAGE];
};

_Static_assert(PAGES_OFFSET + sizeof(struct vault) <= SNAPSHOT_SIZE, "the vault must fit");
#define VAULT ((struct vault *)(SNAPSHOT_BASE + PAGES_OFFSET))

struct scan {
    bool at_start; /* the process's own content is the one to keep */
    bool unlocked;
};

static bool set_writable(bool writable)
{
    return sys(__NR_mprotect, VAULT, sizeof(*VAULT), PROT_READ | (writable ? PROT_WRITE : 0)) == 0;
}

static void copy_page(void *to, const void *from)
{
    __builtin_memcpy(to, from, AGENT_PAGE);
}

static bool add_page(struct scan *scan, const struct area *area, uint64_t address)
{
    uint64_t bit = area->first_bit + (address - area->start) / AGENT_PAGE;

    if (VAULT->is_dirty[bit / 8] & 1 << bit % 8)
        return true;
    if (VAULT->n_dirty == MAX_DIRTY || (!scan->unlocked && !set_writable(true)))
        return false;
    scan->unlocked = true;
    /* Where the server has no page, because the stack or the heap grew, the zeroes stay. */
    if (!scan->at_start && area != VAULT->areas.heap &&
        sys(__NR_pread64, VAULT->server_memory, VAULT->contents[VAULT->n_dirty], AGENT_PAGE,
            address) != AGENT_PAGE &&
        area != VAULT->areas.stack)
        return false;
    VAULT->is_dirty[bit / 8] |= (uint8_t)(1 << bit % 8);
    VAULT->dirty[VAULT->n_dirty++] = address;
    return true;
}

static bool scan_area(struct scan *scan, const struct area *area, uint64_t end)
{
    uint64_t entries[BATCH];

    for (uint64_t at = area->start; at < end;) {
        uint64_t count = LESSER((end - at) / AGENT_PAGE, BATCH);
        if (sys(__NR_pread64, VAULT->pagemap, entries, count * 8, at / AGENT_PAGE * 8) !=
            (long)count * 8)
            return false;
        for (uint64_t i = 0; i < count; i++, at += AGENT_PAGE) {
            uint64_t entry = entries[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
            bool ours = entry & ENTRY_SWAPPED || (entry & ENTRY_PRESENT && entry & ENTRY_EXCLUSIVE);
            if (ours && !(entry & ENTRY_OF_FILE) && !add_page(scan, area, at))
                return false;
        }
    }
    return true;
}

static bool scan_all(struct scan *scan, uint64_t heap_end)
{
    const struct areas *areas = &VAULT->areas;

    for (const struct area *area = areas->list; area < areas->list + areas->count; area++)
        if (area->restored &&
            !scan_area(scan, area, area == areas->heap ? LESSER(heap_end, area->end) : area->end))
            return false;
    return true;
}

bool pages_take(int pagemap, int server_memory)
{
    struct scan scan = {.at_start = true, .unlocked = true};
    struct areas *areas = &VAULT->areas;
    uint64_t n_pages = 0;

    VAULT->pagemap = pagemap;
    VAULT->server_memory = server_memory;
    if (!areas_read(areas))
        return false;
    for (struct area *area = areas->list; area < areas->list + areas->count; area++) {
        area->first_bit = (uint32_t)n_pages;
        n_pages += area->restored ? (area->end - area->start) / AGENT_PAGE : 0;
    }
    /* Finding nothing, when we have just written our stack, means that the map does not tell. */
    if (n_pages > MAX_PAGES || !scan_all(&scan, 0) || VAULT->n_dirty == 0)
        return false;
    for (unsigned i = 0; i < VAULT->n_dirty; i++)
        copy_page(VAULT->contents[i], (const void *)VAULT->dirty[i]);
    return set_writable(false);
}

const struct areas *pages_areas(void)
{
    return &VAULT->areas;
}

uint64_t pages_count_faults(void)
{
    struct rusage usage = {0};

    sys(__NR_getrusage, RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

bool pages_scan(uint64_t heap_end)
{
    const struct area *stack = VAULT->areas.stack;
    struct scan scan = {0};

    if (stack[-1].end < stack->start &&
        sys(__NR_msync, stack->start - AGENT_PAGE, AGENT_PAGE, MS_ASYNC) == 0)
        return false;
    return scan_all(&scan, heap_end) && (!scan.unlocked || set_writable(false));
}

unsigned pages_dirty_count(void)
{
    return VAULT->n_dirty;
}

void pages_restore(uint64_t heap_end)
{
    uint64_t closed_size = VAULT->areas.heap->end - heap_end;

    for (unsigned i = 0; i < VAULT->n_dirty; i++)
        if (VAULT->dirty[i] - heap_end >= closed_size)
            copy_page((void *)VAULT->dirty[i], VAULT->contents[i]);
}

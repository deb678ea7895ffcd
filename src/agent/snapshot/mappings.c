#include "agent/snapshot/mappings.h"

#include <sys/mman.h>

#include "agent/abi.h"
#include "agent/core/calls.h"
#include "agent/core/sys.h"
#include "agent/snapshot/pages.h"

#define MAX_MADE 256
#define MAX_PROTECTED 32
/* Up to this size, a mapping's faults are worth accounting for. */
#define ACCOUNTED_SIZE (4 << 20)
#define POPULATED_SIZE (1 << 20)

struct range {
    uint64_t start, end;
    bool anonymous;
};

/* Like all of the agent's variables, this goes back to its old state with the memory. */
static struct {
    uint64_t brk, highest_brk; /* 0 until the program moves it */
    uint64_t other_faults;
    unsigned n_made, n_protected;
    struct range protected[MAX_PROTECTED], made[MAX_MADE];
} run;

static struct range range_of(uint64_t start, uint64_t size)
{
    return (struct range){start, start + PAGE_UP(size), false};
}

static bool is_old(struct range range)
{
    return areas_overlap(pages_areas(), range.start, range.end) != 0;
}

/* Whether all of it was mapped at the start, and so comes back by changing its protection. */
static bool can_reprotect(struct range range, uint64_t protection)
{
    const struct areas *areas = pages_areas();

    for (const struct area *area = areas->list; area < areas->list + areas->count; area++)
        if (area->start < range.end && range.start < area->end &&
            (area == areas->heap || area == areas->stack ||
             (protection & PROT_WRITE && !area->restored)))
            return false;
    return run.n_protected < MAX_PROTECTED &&
           areas_overlap(areas, range.start, range.end) == range.end - range.start;
}

bool mappings_can_undo(const uint64_t *regs)
{
    struct range range = range_of(regs[RDI], regs[RSI]);

    if (run.n_made + 3 > MAX_MADE)
        return false;
    switch (regs[RAX]) {
    case __NR_brk:
        return regs[RDI] <= pages_areas()->heap->end;
    case __NR_mmap:
        return !(regs[R10] & (MAP_GROWSDOWN | MAP_HUGETLB)) &&
               !(regs[RDI] && is_old(range) && regs[R10] & (MAP_FIXED | MAP_FIXED_NOREPLACE));
    case __NR_munmap:
        return !is_old(range) || can_reprotect(range, PROT_NONE);
    case __NR_mprotect:
        return !is_old(range) || can_reprotect(range, regs[RDX]);
    case __NR_mremap:
        return !is_old(range) && regs[RSI] && !(regs[R10] & ~(uint64_t)MREMAP_MAYMOVE);
    default:
        return !is_old(range) || (int)regs[RDX] <= MADV_WILLNEED; /* madvise: mere hints */
    }
}

/* Each page that an anonymous mapping has took a fault, since huge pages are off. */
static void account_for(struct range range)
{
    uint8_t present[ACCOUNTED_SIZE / AGENT_PAGE];
    uint64_t size = range.end - range.start;

    if (!range.anonymous || size > ACCOUNTED_SIZE || sys(__NR_mincore, range.start, size, present))
        return;
    for (uint64_t i = 0; i < size / AGENT_PAGE; i++)
        run.other_faults += present[i] & 1; /* NOLINT(clang-analyzer-core.Undefined*) */
}

/* Takes the range out of what the run has made. Says whether it was anonymous memory. */
static bool forget(struct range gone, bool account)
{
    bool anonymous = false;

    for (unsigned i = run.n_made; i-- > 0;) {
        struct range made = run.made[i];
        if (made.end <= gone.start || gone.end <= made.start)
            continue;
        anonymous = made.anonymous;
        if (account)
            account_for((struct range){GREATER(made.start, gone.start), LESSER(made.end, gone.end),
                                       anonymous});
        run.made[i] = run.made[--run.n_made];
        if (made.start < gone.start)
            run.made[run.n_made++] = (struct range){made.start, gone.start, anonymous};
        if (gone.end < made.end)
            run.made[run.n_made++] = (struct range){gone.end, made.end, anonymous};
    }
    return anonymous;
}

static long note_made(long result, uint64_t size, bool anonymous)
{
    struct range made = range_of((uint64_t)result, size);

    if (!sys_failed(result)) {
        forget(made, false);
        made.anonymous = anonymous;
        run.made[run.n_made++] = made;
    }
    return result;
}

static long map(const uint64_t *regs)
{
    uint64_t flags = regs[R10];

    if (flags & MAP_ANONYMOUS || regs[RDX] != PROT_READ || regs[RSI] > POPULATED_SIZE)
        return note_made(calls_pass_on(regs), regs[RSI],
                         flags & MAP_ANONYMOUS && !(flags & MAP_SHARED));
    /* Most likely the input: take its faults now, while they can be told apart. */
    uint64_t before = pages_count_faults();
    long result =
        sys(__NR_mmap, regs[RDI], regs[RSI], PROT_READ, flags | MAP_POPULATE, regs[R8], regs[R9]);
    uint64_t taken = pages_count_faults() - before;
    run.other_faults += taken;
    return note_made(result, regs[RSI], false);
}

static void open_heap_to(struct heap *heap, uint64_t address)
{
    uint64_t end = PAGE_UP(address), from = LESSER(end, heap->open_end);

    if (end != heap->open_end)
        sys(__NR_mprotect, from, GREATER(end, heap->open_end) - from,
            end > heap->open_end ? PROT_READ | PROT_WRITE : PROT_NONE);
    heap->open_end = end;
}

static long move_break(struct heap *heap, uint64_t wanted)
{
    const struct areas *areas = pages_areas();
    uint64_t lowest =
        areas->heap[-1].end == areas->heap->start ? areas->heap[-1].start : areas->heap->start;

    if (!run.brk)
        run.brk = run.highest_brk = areas->heap_break;
    if (wanted < lowest || (wanted > heap->real_break && sys(__NR_brk, wanted) != (long)wanted))
        return (long)run.brk;
    heap->real_break = GREATER(heap->real_break, wanted);
    open_heap_to(heap, wanted);
    /* What was given back and is taken again must be as fresh as the kernel would make it. */
    uint64_t from = PAGE_UP(run.brk), to = PAGE_UP(LESSER(wanted, run.highest_brk));
    if (from < to)
        __builtin_memset((void *)from, 0, to - from);
    run.brk = wanted;
    run.highest_brk = GREATER(run.highest_brk, wanted);
    return (long)wanted;
}

long mappings_call(struct heap *heap, const uint64_t *regs)
{
    struct range range = range_of(regs[RDI], regs[RSI]);

    if (regs[RAX] == __NR_brk)
        return move_break(heap, regs[RDI]);
    if (regs[RAX] == __NR_mmap)
        return map(regs);
    if (regs[RAX] == __NR_madvise || range.start % AGENT_PAGE || range.end <= range.start)
        return calls_pass_on(regs);
    if (regs[RAX] == __NR_mremap) {
        long result = calls_pass_on(regs);
        return sys_failed(result) ? result : note_made(result, regs[RDX], forget(range, false));
    }
    if (is_old(range)) { /* memory that is unmapped only has to fault */
        run.protected[run.n_protected++] = range;
        return sys(__NR_mprotect, range.start, regs[RSI],
                   regs[RAX] == __NR_munmap ? PROT_NONE : regs[RDX]);
    }
    if (regs[RAX] == __NR_munmap)
        forget(range, true);
    return calls_pass_on(regs);
}

static bool reprotect(struct range range)
{
    const struct areas *areas = pages_areas();

    for (const struct area *area = areas->list; area < areas->list + areas->count; area++) {
        uint64_t start = GREATER(area->start, range.start), end = LESSER(area->end, range.end);
        if (start < end && sys(__NR_mprotect, start, end - start, area->protection))
            return false;
    }
    return true;
}

bool mappings_undo(struct heap *heap, uint64_t *other_faults)
{
    bool failed = false;

    for (const struct range *made = run.made; made < run.made + run.n_made; made++) {
        account_for(*made);
        failed |= sys(__NR_munmap, made->start, made->end - made->start) != 0;
    }
    for (unsigned i = 0; i < run.n_protected; i++)
        failed |= !reprotect(run.protected[i]);
    if (run.brk)
        open_heap_to(heap, run.highest_brk);
    *other_faults = run.other_faults;
    return !failed;
}

void mappings_shrink_heap(struct heap *heap)
{
    open_heap_to(heap, pages_areas()->heap_break);
}

void mappings_release(const struct heap *heap)
{
    uint64_t believed = run.brk ? run.brk : pages_areas()->heap_break;

    if (believed != heap->real_break)
        sys(__NR_brk, believed);
}

#include "agent/snapshot/areas.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "agent/abi.h"
#include "agent/core/sys.h"

#define STACK_ROOM (8 << 20)
#define HEAP_ROOM (64 << 20)
#define LINE_START 48 /* "START-END rwxp" */

static uint64_t read_hex(const char **at)
{
    uint64_t value = 0;

    for (; **at != '-' && **at != ' '; ++*at)
        value = value << 4 | (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    ++*at;
    return value;
}

static bool add_line(struct areas *areas, const char *line, bool is_stack)
{
    struct area area = {0};

    area.start = read_hex(&line);
    area.end = read_hex(&line);
    area.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                      (line[2] == 'x' ? PROT_EXEC : 0);
    area.restored = line[1] == 'w' && line[3] == 'p';
    /* The agent's variables go back with the program's; nothing else of ours does. */
    if (area.start >= AGENT_BASE && area.start < AGENT_LIMIT && area.start != AGENT_DATA)
        return true;
    if (areas->count == MAX_AREAS - 1)
        return false;
    if (is_stack)
        areas->stack = &areas->list[areas->count];
    areas->list[areas->count++] = area;
    return true;
}

static bool read_lines(struct areas *areas, long fd)
{
    const uint64_t stack_name = 0x5b737461636b5d; /* "[stack]", the last character lowest */
    char text[AGENT_PAGE], line[LINE_START] = {0};
    uint64_t tail = 0;
    unsigned length = 0;

    for (long size; (size = sys(__NR_read, fd, text, sizeof(text))) > 0;) {
        for (long i = 0; i < size; i++) {
            char next = text[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
            if (next != '\n') {
                if (length < sizeof(line))
                    line[length++] = next;
                tail = tail << 8 | (uint8_t)next;
            } else if (add_line(areas, line, tail << 8 >> 8 == stack_name)) {
                length = 0;
            } else {
                return false;
            }
        }
    }
    return areas->stack;
}

/* An area of its own for what the heap may gain, since there may be no heap yet. */
static void add_heap_room(struct areas *areas)
{
    uint64_t start = PAGE_UP(areas->heap_break), end = start + HEAP_ROOM;
    struct area *at = areas->list + areas->count++;

    for (; at > areas->list && at[-1].start >= start; at--) {
        *at = at[-1];
        if (at->start < end)
            end = at->start;
        if (areas->stack == at - 1)
            areas->stack = at;
    }
    *at = (struct area){start, end, 0, PROT_READ | PROT_WRITE, true};
    areas->heap = at;
}

bool areas_read(struct areas *areas)
{
    long fd = sys(__NR_open, "/proc/self/maps", O_RDONLY);
    bool whole = fd >= 0 && read_lines(areas, fd);

    sys(__NR_close, fd);
    if (!whole)
        return false;
    uint64_t lowest = areas->stack->end - STACK_ROOM;
    if (lowest < areas->stack->start && lowest >= areas->stack[-1].end)
        areas->stack->start = lowest;
    areas->heap_break = (uint64_t)sys(__NR_brk, 0);
    add_heap_room(areas);
    return true;
}

uint64_t areas_overlap(const struct areas *areas, uint64_t start, uint64_t end)
{
    uint64_t size = 0;

    for (const struct area *area = areas->list; area < areas->list + areas->count; area++)
        if (area->start < end && start < area->end)
            size += LESSER(area->end, end) - GREATER(area->start, start);
    return size;
}

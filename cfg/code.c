#include "cfg/code.h"

#include <string.h>

#include "base/search.h"

#define BASE_STEPS (1U << 20)

void code_init(struct code *code, struct cfg *cfg)
{
    size_t count = 0;
    const struct image_segment *segments = image_segments(cfg->reader.image, &count);

    *code = (struct code){.cfg = cfg, .branches_left = CFG_MAX_BRANCHES, .steps_left = BASE_STEPS};
    facts_read(&code->facts, cfg->reader.image);
    for (size_t i = 0; i < count; i++) {
        if (!segments[i].executable)
            continue;
        array_push(&code->spans, (struct span){segments[i].vaddr, segments[i].size,
                                               mem_alloc(segments[i].size, sizeof(struct mark))});
        code->steps_left += segments[i].size;
    }
}

void code_free(struct code *code)
{
    for (size_t i = 0; i < code->spans.count; i++)
        free(code->spans.items[i].marks);
    facts_free(&code->facts);
    array_free(&code->spans);
    array_free(&code->links);
    array_free(&code->pending);
    array_free(&code->indirect);
    array_free(&code->frame_setups);
    array_free(&code->queue);
    map_free(&code->links_to);
    map_free(&code->referenced);
    map_free(&code->stub_slots);
    map_free(&code->seen);
}

struct mark *code_find_mark(struct code *code, uint64_t vaddr)
{
    size_t count = count_up_to(&code->spans, vaddr);

    if (count && vaddr - code->spans.items[count - 1].vaddr < code->spans.items[count - 1].size) {
        code->recent = code->spans.items[count - 1];
        return &code->recent.marks[vaddr - code->recent.vaddr];
    }
    code->outside = (struct mark){0};
    return &code->outside;
}

bool code_matches(const struct code *code, uint64_t vaddr, const char *bytes)
{
    const uint8_t *found = NULL;
    size_t size = image_code(code->cfg->reader.image, vaddr, &found);

    return size >= strlen(bytes) && memcmp(found, bytes, strlen(bytes)) == 0;
}

bool code_take_branch(struct code *code)
{
    if (code->branches_left == 0) {
        code->cfg->gave_up = true;
        return false;
    }
    code->branches_left--;
    return true;
}

void code_add_note(struct code *code, uint64_t vaddr, unsigned notes)
{
    struct cfg *cfg = code->cfg;

    if (!notes)
        return;
    uint32_t index = map_get(&cfg->notes_at, vaddr);
    if (index == MAP_NONE) {
        map_put(&cfg->notes_at, vaddr, (uint32_t)cfg->notes.count);
        array_push(&cfg->notes, (struct cfg_note){vaddr, notes});
        return;
    }
    /* memcmp and bcmp may be one function. It goes by the name that is listed first. */
    uint64_t *known = &cfg->notes.items[index].notes;
    uint64_t old = *known & NOTE_COMPARER;
    uint64_t added = notes & NOTE_COMPARER;
    *known = ((*known | notes) & ~NOTE_COMPARER) | (old && added ? MIN(old, added) : old | added);
}

void code_add_link(struct code *code, uint64_t src, uint64_t dst, enum edge_kind kind)
{
    struct mark *mark = code_mark(code, dst);
    uint32_t index = (uint32_t)code->links.count;

    array_push(&code->links, (struct link){src, dst, map_get(&code->links_to, dst), kind});
    map_put(&code->links_to, dst, index);
    if (kind == EDGE_CALL)
        mark->start = mark->entered = true;
    else
        mark->target = true;
    if (!mark->length)
        array_push(&code->pending, dst);
}

struct sources code_sources(struct code *code, uint64_t dst)
{
    struct sources sources = {dst, 0, MAP_NONE};
    struct mark mark = *code_mark(code, dst);

    if (mark.target || mark.start)
        sources.link = map_get(&code->links_to, dst);
    for (unsigned length = 1; length <= ZYDIS_MAX_INSTRUCTION_LENGTH; length++) {
        struct mark before = *code_mark(code, dst - length);
        if (before.length == length && mark_falls_through(before))
            sources.fall_lengths |= 1U << length;
    }
    return sources;
}

bool code_next_source(const struct code *code, struct sources *sources, struct link *out)
{
    if (sources->fall_lengths) {
        unsigned length = (unsigned)__builtin_ctz(sources->fall_lengths);
        sources->fall_lengths &= sources->fall_lengths - 1;
        *out = (struct link){sources->dst - length, sources->dst, MAP_NONE, EDGE_FALL};
        return true;
    }
    if (sources->link == MAP_NONE)
        return false;
    *out = code->links.items[sources->link];
    sources->link = out->next;
    return true;
}

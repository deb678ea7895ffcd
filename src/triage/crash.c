#include "triage/crash.h"

#include <stdio.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "trace/selection.h"

/* A function that is on the stack so often is part of a recursion. */
#define RECURSION_ROUNDS 4

const char *crash_kind_name(enum crash_kind kind)
{
    static const char *const names[] = {
        [CRASH_WILD_JUMP] = "wild-jump",
        [CRASH_STACK_SMASHING] = "stack-smashing",
        [CRASH_BUFFER_OVERFLOW] = "buffer-overflow",
        [CRASH_USE_AFTER_FREE] = "use-after-free",
        [CRASH_DOUBLE_FREE] = "double-free",
        [CRASH_INVALID_FREE] = "invalid-free",
        [CRASH_HEAP_OVERFLOW] = "heap-overflow",
        [CRASH_HEAP_UNDERFLOW] = "heap-underflow",
        [CRASH_HEAP_CORRUPTION] = "heap-corruption",
        [CRASH_INVALID_ACCESS] = "invalid-access",
        [CRASH_NULL_DEREFERENCE] = "null-dereference",
        [CRASH_STACK_EXHAUSTION] = "stack-exhaustion",
        [CRASH_ARITHMETIC] = "arithmetic-error",
        [CRASH_ILLEGAL_INSTRUCTION] = "illegal-instruction",
        [CRASH_ASSERTION] = "assertion-failure",
        [CRASH_UNCAUGHT_EXCEPTION] = "uncaught-exception",
        [CRASH_UNINITIALISED_VALUE] = "uninitialised-value",
        [CRASH_DATA_RACE] = "data-race",
        [CRASH_UNDEFINED_BEHAVIOUR] = "undefined-behaviour",
        [CRASH_SANITIZER_REPORT] = "sanitizer-report",
        [CRASH_EXIT_CODE] = "exit-code",
        [CRASH_MEMORY_LEAK] = "memory-leak",
        [CRASH_MEMORY_BLOW_UP] = "memory-blow-up",
        [CRASH_HANG] = "hang",
        [CRASH_ABORT] = "abort",
        [CRASH_SIGNAL] = "fatal-signal",
    };

    return names[kind];
}

int crash_module(struct crash *crash, const char *path)
{
    for (int i = 0; i < crash->n_modules; i++)
        if (strcmp(crash->modules[i], path) == 0)
            return i;
    if (crash->n_modules == MAX_CRASH_MODULES)
        return NO_MODULE;
    snprintf(crash->modules[crash->n_modules], sizeof(crash->modules[0]), "%s", path);
    return crash->n_modules++;
}

bool crash_site_is_own(const struct crash *crash, const struct site *site)
{
    static const struct selection by_default;

    return !site->is_run_time && site->module != NO_MODULE &&
           crash->modules[site->module][0] == '/' &&
           selection_includes(&by_default, crash->modules[site->module]);
}

/* All that is known of a write that was found late is which block it damaged. */
static const struct sites *telling_stack(const struct crash *crash)
{
    return crash->found_late ? &crash->allocated_at : &crash->stack;
}

bool crash_recurs_at(const struct crash *crash, const struct site *site)
{
    bool may_recur =
        crash->kind == CRASH_STACK_EXHAUSTION || (crash->kind == CRASH_HANG && !crash->is_in_loop);
    unsigned count = 0;

    if (!may_recur || !crash_site_is_own(crash, site))
        return false;
    for (const struct site *other = crash->stack.of; other < crash->stack.of + crash->stack.count;
         other++)
        count += other->module == site->module &&
                 (site->function ? other->function == site->function : other->vaddr == site->vaddr);
    return count >= RECURSION_ROUNDS;
}

const struct site *crash_place(const struct crash *crash)
{
    const struct sites *stack = telling_stack(crash);
    const struct site *first = stack->of, *end = stack->of + stack->count;

    for (const struct site *site = first; site < end; site++)
        if (site->is_caller && crash_recurs_at(crash, site))
            return site;
    for (const struct site *site = first; site < end; site++)
        if (crash_site_is_own(crash, site))
            return site;
    return stack->count ? first : NULL;
}

bool crash_is_vague(const struct crash *crash)
{
    const struct site *place = crash_place(crash);

    return !crash->source_key &&
           (crash->kind == CRASH_ABORT || crash->kind == CRASH_SIGNAL ||
            crash->kind == CRASH_EXIT_CODE || !place || !crash_site_is_own(crash, place));
}

/* By the module's name and not its path, so that a copy of the program has the same bugs. */
static uint64_t hash_in(const struct crash *crash, uint64_t hash, int module, uint64_t vaddr)
{
    if (module == NO_MODULE)
        return hash_mix(hash + 1);
    const char *name = file_name(crash->modules[module]);
    return hash_mix(hash ^ hash_bytes(name, strlen(name))) + hash_mix(vaddr);
}

/* One bad index or pointer gives any of several kinds, by its value. */
uint64_t crash_family(const struct crash *crash)
{
    enum crash_kind kind = crash->kind;

    if (!crash->found_late && (kind == CRASH_HEAP_OVERFLOW || kind == CRASH_HEAP_UNDERFLOW ||
                               kind == CRASH_NULL_DEREFERENCE))
        kind = CRASH_INVALID_ACCESS;
    const char *name = crash_kind_name(kind);
    return hash_bytes(name, strlen(name)) + (kind == CRASH_SIGNAL ? (uint64_t)crash->signal : 0);
}

static void add_key(struct crash_keys *keys, uint64_t key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->of[i] == key)
            return;
    keys->of[keys->count++] = key;
    if (key < keys->of[0]) {
        keys->of[keys->count - 1] = keys->of[0];
        keys->of[0] = key;
    }
}

bool crash_overruns_block(const struct crash *crash)
{
    const struct site *place = crash_place(crash);

    return (crash->kind == CRASH_HEAP_OVERFLOW || crash->kind == CRASH_HEAP_UNDERFLOW) &&
           crash->has_block && !crash->found_late && crash->allocated_at.count && place &&
           place->function && crash_site_is_own(crash, place);
}

void crash_choose_frames(const struct crash *crash, unsigned depth, struct frame_choice *out)
{
    const struct sites *stack = telling_stack(crash);
    const struct site *place = crash_place(crash), *end = stack->of + stack->count;

    out->count = 0;
    /* The first may be a wrapper such as xmalloc, and at exit no stack tells whether it is. */
    if (crash->kind == CRASH_MEMORY_LEAK && crash->has_block)
        depth = MAX(depth, 2);
    for (const struct site *site = place; site && site < end && out->count < depth; site++)
        if (site == place || crash_site_is_own(crash, site))
            out->of[out->count++] = site;
}

static bool is_running(const struct crash *crash, const struct site *site)
{
    for (size_t i = 0; i < crash->stack.count; i++)
        if (crash->stack.of[i].module == site->module &&
            crash->stack.of[i].function == site->function)
            return true;
    return false;
}

/*
 * The first frame is too little, since it may be in a wrapper of malloc. The frames above a
 * function that is still running are too much: they only say how that function was reached.
 */
void crash_choose_allocation(const struct crash *crash, struct frame_choice *out)
{
    out->count = 0;
    for (size_t i = 0; i < crash->allocated_at.count; i++) {
        const struct site *site = &crash->allocated_at.of[i];
        if (!crash_site_is_own(crash, site))
            continue;
        out->of[out->count++] = site;
        if (is_running(crash, site))
            break;
    }
}

static uint64_t hash_frames(const struct crash *crash, uint64_t hash,
                            const struct frame_choice *frames, size_t first)
{
    for (size_t i = first; i < frames->count; i++)
        hash = hash_in(crash, hash, frames->of[i]->module, frames->of[i]->vaddr);
    return hash;
}

static void place_keys(const struct crash *crash, unsigned depth, struct crash_keys *out)
{
    const struct sites *stack = &crash->stack;
    uint64_t family = crash_family(crash);
    struct frame_choice frames;

    out->count = 0;
    if (crash->source_key)
        add_key(out, family ^ crash->source_key);
    for (const struct site *site = stack->of; site < stack->of + stack->count; site++)
        if (crash_recurs_at(crash, site))
            add_key(out, hash_in(crash, family, site->module,
                                 site->function ? site->function : site->vaddr));
    if (out->count)
        return;
    crash_choose_frames(crash, depth, &frames);
    add_key(out, hash_frames(crash, family, &frames, 0));
}

void crash_keys(const struct crash *crash, unsigned depth, struct crash_keys *out)
{
    struct frame_choice frames;

    place_keys(crash, depth, out);
    if (!crash_overruns_block(crash))
        return;
    const struct site *place = crash_place(crash);
    uint64_t key = hash_mix(crash->kind) + crash->access;
    crash_choose_frames(crash, depth, &frames);
    key = hash_frames(crash, hash_in(crash, key, place->module, place->function), &frames, 1);
    crash_choose_allocation(crash, &frames);
    out->of[out->count++] = hash_frames(crash, key, &frames, 0);
}

bool crash_is_same_bug(const struct crash *a, const struct crash *b)
{
    struct crash_keys of_a, of_b;

    place_keys(a, 1, &of_a);
    place_keys(b, 1, &of_b);
    for (size_t i = 0; i < of_a.count; i++)
        for (size_t k = 0; k < of_b.count; k++)
            if (of_a.of[i] == of_b.of[k])
                return true;
    return false;
}

uint64_t crash_stack_hash(const struct crash *crash)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < crash->stack.count; i++)
        hash = hash_in(crash, hash, crash->stack.of[i].module, crash->stack.of[i].vaddr);
    return hash;
}

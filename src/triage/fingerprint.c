#include "triage/fingerprint.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "triage/identity.h"

enum rank {
    RANK_STRIPPED, /* only for meeting a build without symbols */
    RANK_PLACE,
    RANK_BLOCK,
    RANK_RECURSION, /* and above, by the number of callers */
};

static void offer(struct fingerprints *out, uint64_t hash, unsigned rank)
{
    if (rank > out->rank || (rank == out->rank && hash < out->chief)) {
        out->chief = hash;
        out->rank = rank;
    }
    hash_set_add(&out->all, hash);
}

struct taking {
    struct graphs *graphs;
    const struct crash *crash;
    unsigned depth;
    bool use_names;
    struct fingerprints *out;
};

static struct identity identify(const struct taking *taking, const struct site *site)
{
    return identity_of(taking->graphs, taking->crash, site, taking->use_names);
}

static void take(const struct taking *taking, uint64_t hash, unsigned rank)
{
    offer(taking->out, hash_mix(hash + crash_family(taking->crash)),
          taking->use_names ? rank : RANK_STRIPPED);
}

static void take_likeness(const struct taking *taking, uint64_t hash)
{
    hash_set_add(&taking->out->likenesses,
                 hash_mix(hash + crash_family(taking->crash)) + taking->crash->access);
}

static uint64_t hash_frames(const struct taking *taking, uint64_t hash,
                            const struct frame_choice *frames, size_t first)
{
    for (size_t i = first; i < frames->count; i++)
        hash = hash_mix(hash) + identify(taking, frames->of[i]).instruction;
    return hash;
}

/* The function with the most callers is the one that all ways round a recursion tend to pass. */
static bool take_recursion(const struct taking *taking)
{
    const struct sites *stack = &taking->crash->stack;
    hash_set seen = {0};

    for (const struct site *site = stack->of; site < stack->of + stack->count; site++) {
        uint64_t key = hash_mix(site->function ? site->function : site->vaddr) + site->module;
        if (!crash_recurs_at(taking->crash, site) || hash_set_has(&seen, key))
            continue;
        hash_set_add(&seen, key);
        struct identity identity = identify(taking, site);
        take(taking, identity.function, RANK_RECURSION + identity.n_callers);
    }
    bool recurs = seen.count;
    array_free(&seen);
    return recurs;
}

/* Lines, indices and lengths change. The file's name, the words and the column, as in
 * "main.rs:12:5", stay. */
static uint64_t hash_without_numbers(const char *text)
{
    uint64_t hash = 0;
    bool is_column = false;

    for (const char *at = text; *at; at++) {
        if (!isdigit((unsigned char)*at))
            is_column = *at == ':' && at > text && isdigit((unsigned char)at[-1]);
        if (!isdigit((unsigned char)*at) || is_column)
            hash = hash_mix(hash + (unsigned char)*at);
    }
    return hash;
}

/* What the same input would do again at the same mistake, however the code was compiled. */
static uint64_t hash_fault(const struct crash *crash)
{
    if (crash->kind == CRASH_NULL_DEREFERENCE)
        return crash->address;
    return crash->has_block ? hash_mix(crash->block_size) + crash->address - crash->block_start : 0;
}

/* Which use of a freed block comes first in a function is chance; who freed it is not. */
static void take_freer(const struct taking *taking, uint64_t user)
{
    const struct sites *stack = &taking->crash->freed_at;

    for (const struct site *site = stack->of; site < stack->of + stack->count; site++) {
        if (!crash_site_is_own(taking->crash, site))
            continue;
        uint64_t freer = identify(taking, site).name;
        if (freer)
            hash_set_add(&taking->out->likenesses,
                         hash_mix(user + crash_family(taking->crash)) + freer);
        return;
    }
}

static void take_place(const struct taking *taking)
{
    const struct crash *crash = taking->crash;
    const char *assertion = strstr(crash->message, "Assertion ");
    struct frame_choice frames;

    crash_choose_frames(crash, taking->depth, &frames);
    struct identity place = frames.count ? identify(taking, frames.of[0]) : (struct identity){0};
    uint64_t callers = hash_frames(taking, 0, &frames, 1);
    take(taking, place.instruction + callers, RANK_PLACE);
    if (crash->kind == CRASH_ASSERTION && assertion)
        take_likeness(taking, hash_bytes(assertion, strlen(assertion)));
    else if (place.name)
        take_likeness(taking, hash_mix(place.name + hash_fault(crash)) + place.effect);
    for (size_t i = 0; i < place.n_messages; i++)
        take_likeness(taking, hash_mix(place.messages[i] + hash_fault(crash)) + place.effect);
    if (place.name)
        take_freer(taking, place.name);
    if (taking->use_names && !place.name)
        take_likeness(taking, place.copy);
    if (taking->use_names && place.passage)
        take_likeness(taking, place.name + place.passage);
    if (!crash_overruns_block(crash))
        return;
    uint64_t way = crash->access * 2U + (crash->kind == CRASH_HEAP_UNDERFLOW);
    crash_choose_allocation(crash, &frames);
    take(taking, hash_frames(taking, hash_mix(place.function + way) + callers, &frames, 0),
         RANK_BLOCK);
}

struct fingerprints fingerprints_of(struct graphs *graphs, const struct crash *crash,
                                    unsigned depth)
{
    struct fingerprints out = {0};

    if (crash->source_key) {
        offer(&out, hash_without_numbers(crash->message) + crash_family(crash), RANK_PLACE);
        hash_set_add(&out.likenesses, out.chief);
        return out;
    }
    for (int pass = 0; pass < 2; pass++) {
        const struct taking taking = {graphs, crash, depth, pass == 0, &out};
        if (!take_recursion(&taking))
            take_place(&taking);
    }
    return out;
}

void fingerprints_merge(struct fingerprints *into, const struct fingerprints *other)
{
    offer(into, other->chief, other->rank);
    for (size_t i = 0; i < other->all.count; i++)
        hash_set_add(&into->all, other->all.items[i]);
    for (size_t i = 0; i < other->likenesses.count; i++)
        hash_set_add(&into->likenesses, other->likenesses.items[i]);
}

void fingerprints_free(struct fingerprints *fingerprints)
{
    array_free(&fingerprints->all);
    array_free(&fingerprints->likenesses);
}

struct hash_text hash_text(uint64_t hash)
{
    struct hash_text out;

    snprintf(out.text, sizeof(out.text), "%016" PRIx64, hash);
    return out;
}

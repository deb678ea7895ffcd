#include "fuzz/findings/signatures.h"

#include <string.h>

/* A module lies elsewhere in each kind of run, but always at the start of a page. */
#define PAGE_OFFSET(address) ((address) % AGENT_PAGE)
#define NEAR_STACK 4096
#define NEAR_PAGE_START 64

void signatures_free(struct signatures *signatures)
{
    array_free(&signatures->list);
    map_free(&signatures->first);
}

static bool is_wild_jump(const struct fault *fault)
{
    return fault->pc == fault->address;
}

uint64_t symptom_key(const struct symptom *symptom)
{
    const struct fault *fault = symptom->fault;
    uint64_t key =
        (uint64_t)symptom->complaint << 8 | (uint64_t)symptom->signal << 1 | symptom->under_guard;

    if (!fault || is_wild_jump(fault))
        return hash_mix(key);
    /* One instruction may show two kinds of bug: a recursion, or the use of a block that is freed.
     */
    key = key << 1 | (fault->address - fault->sp + NEAR_STACK < 2 * NEAR_STACK);
    key = key << 1 | (symptom->under_guard && PAGE_OFFSET(fault->address) < NEAR_PAGE_START);
    return hash_mix(hash_mix(key) ^ fault->pc);
}

/* For a symptom that its examination did not explain, the depth of the stack has to do. */
static uint64_t loose_key(const struct symptom *symptom)
{
    return hash_mix(symptom_key(symptom) + (symptom->fault ? symptom->fault->sp : 0) + 1);
}

static bool read_word(const struct fault *fault, uint64_t offset, uint64_t *word)
{
    size_t size = MIN(fault->stack_size, sizeof(fault->stack));

    if (size < sizeof(*word) || offset > size - sizeof(*word))
        return false;
    memcpy(word, fault->stack + offset, sizeof(*word));
    return true;
}

static bool matches(const struct signature *signature, const struct fault *fault)
{
    uint64_t word;

    for (unsigned i = signature->n_words; i-- > 0;)
        if (!read_word(fault, signature->offsets[i], &word) || word != signature->words[i])
            return false;
    return true;
}

struct signature *signatures_find(struct signatures *signatures, const struct symptom *symptom)
{
    struct signature *list = signatures->list.items;
    uint32_t index = symptom->fault ? map_get(&signatures->first, symptom_key(symptom)) : MAP_NONE;

    while (index != MAP_NONE && !matches(&list[index], symptom->fault))
        index = list[index].next;
    if (index == MAP_NONE)
        index = map_get(&signatures->first, loose_key(symptom));
    return index == MAP_NONE ? NULL : &list[index];
}

/* Fails unless the examination saw the same frames as the campaign's run. */
static bool take_words(struct signature *signature, const struct fault *fault,
                       const struct crash *crash)
{
    const struct site *first = crash->stack.of, *last = first;

    if (crash->stack.count == 0 || (!is_wild_jump(fault) && PAGE_OFFSET(first->vaddr ^ fault->pc)))
        return false;
    while (last < first + crash->stack.count && !crash_site_is_own(crash, last))
        last++;
    /* What a program's own `fatal()` was called for, only its callers tell. */
    if (crash_is_vague(crash) && last < first + crash->stack.count)
        last = MIN(last + 2, first + crash->stack.count - 1);
    if (last == first + crash->stack.count || last - first > SIGNATURE_WORDS)
        return false;
    for (const struct site *site = first + 1; site <= last; site++) {
        uint64_t *word = &signature->words[signature->n_words];
        if (!read_word(fault, site->slot, word) || PAGE_OFFSET(*word ^ site->vaddr))
            return false;
        signature->offsets[signature->n_words++] = (uint16_t)site->slot;
    }
    return true;
}

bool symptom_is_of(const struct symptom *symptom, const struct finding *finding)
{
    return finding->seen.outcome == OUTCOME_CRASHED && symptom->fault &&
           take_words(&(struct signature){0}, symptom->fault, &finding->seen.crash);
}

/* Where memory was corrupted earlier, or only a message tells, the stack does not settle the bug.
 */
static bool is_settled_by_stack(const struct finding *finding)
{
    const struct crash *crash = &finding->seen.crash;

    return !finding->is_guarded && !crash->is_sanitized && !crash->source_key &&
           !crash_is_vague(crash) && crash->kind != CRASH_HEAP_CORRUPTION &&
           crash->kind != CRASH_INVALID_FREE && crash->kind != CRASH_DOUBLE_FREE &&
           crash->kind != CRASH_STACK_EXHAUSTION;
}

struct signature *signatures_learn(struct signatures *signatures, const struct symptom *symptom,
                                   const struct finding *finding)
{
    struct signature signature = {.n_seen = 1, .next_due = 2, .excuse = finding->excuse};
    bool is_explained = finding->seen.outcome == OUTCOME_CRASHED && symptom->fault &&
                        take_words(&signature, symptom->fault, &finding->seen.crash);
    uint64_t key = is_explained ? symptom_key(symptom) : loose_key(symptom);

    signature.is_exact =
        is_explained && (symptom->under_guard ? finding->seen.crash.has_block && !symptom->complaint
                                              : is_settled_by_stack(finding));
    signature.next = map_get(&signatures->first, key);
    map_put(&signatures->first, key, (uint32_t)signatures->list.count);
    array_push(&signatures->list, signature);
    return &signatures->list.items[signatures->list.count - 1];
}

bool signature_is_due(struct signature *signature)
{
    if (++signature->n_seen < signature->next_due)
        return false;
    signature->next_due = signature->n_seen + signature->n_seen / 4 + 1;
    return true;
}

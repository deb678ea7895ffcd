#include "triage/verdicts.h"

#include <string.h>

#include "triage/crash.h"

/* From the surest down. Each is used up before the next gets what is left. */
static const struct proof {
    bool by_likeness, needs_input, needs_both_unpaired;
} proofs[] = {
    {.needs_input = true, .needs_both_unpaired = true},
    {.by_likeness = true, .needs_input = true, .needs_both_unpaired = true},
    /* A build may split a bug, or join two. */
    {.needs_input = true},
    {.by_likeness = true, .needs_input = true},
    /* Code that is much alike may give a newcomer the fingerprint of a bug that has its pair. */
    {.needs_both_unpaired = true},
};

const char *verdicts_fate_name(enum fate fate)
{
    static const char *const names[] = {
        [FATE_FIXED] = "fixed",
        [FATE_STILL_THERE] = "still-there",
        [FATE_ANOTHER_BUG] = "now-another-bug",
        [FATE_HANG] = "now-a-hang",
        [FATE_UNTESTED] = "untested",
    };

    return names[fate];
}

const char *verdicts_novelty_name(enum bug_novelty novelty)
{
    static const char *const names[] = {[NOVELTY_NEW] = "new", [NOVELTY_KNOWN] = "known"};

    return names[novelty];
}

static bool has_input(const struct bug *bug, uint64_t hash)
{
    for (size_t i = 0; i < bug->inputs.count; i++)
        if (bug->inputs.items[i].hash == hash)
            return true;
    return false;
}

static bool had_input(const struct earlier_bug *earlier, uint64_t hash)
{
    for (size_t i = 0; i < earlier->inputs.count; i++)
        if (earlier->inputs.items[i].hash == hash)
            return true;
    return false;
}

static bool shares_input(const struct earlier_bug *earlier, const struct bug *bug)
{
    for (size_t i = 0; i < earlier->inputs.count; i++)
        if (has_input(bug, earlier->inputs.items[i].hash))
            return true;
    return false;
}

static bool is_proven(const struct proof *proof, const struct bug_verdict *verdict,
                      const struct bug *bug)
{
    const struct fingerprints *then = &verdict->earlier->fingerprints, *now = &bug->fingerprints;

    return (!proof->needs_both_unpaired || (!verdict->now && bug->novelty == NOVELTY_NEW)) &&
           (proof->by_likeness ? hash_sets_meet(&then->likenesses, &now->likenesses)
                               : hash_sets_meet(&then->all, &now->all)) &&
           (!proof->needs_input || shares_input(verdict->earlier, bug));
}

static void match(struct triage *triage, const struct proof *proof, struct bug_verdict *verdict)
{
    struct bug *bug;

    for (size_t i = 0; (bug = triage_bug_at(triage, i)); i++) {
        if (!is_proven(proof, verdict, bug))
            continue;
        if (!verdict->now && bug->novelty == NOVELTY_NEW)
            bug->fingerprints.chief = verdict->earlier->fingerprints.chief;
        bug->novelty = NOVELTY_KNOWN;
        if (!verdict->now)
            verdict->now = bug;
        verdict->fate = FATE_STILL_THERE;
    }
}

/* One input may show several bugs, of which one is fixed and another stays. */
static bool showed_before(const struct triage *triage, uint64_t input, const struct bug *bug)
{
    for (size_t i = 0; i < triage->verdicts.count; i++) {
        const struct bug_verdict *other = &triage->verdicts.items[i];
        if (other->fate == FATE_STILL_THERE && other->now == bug &&
            had_input(other->earlier, input))
            return true;
    }
    return false;
}

/* A bug is not fixed because nobody has looked for its kind. */
static unsigned checks_needed(const struct earlier_bug *earlier)
{
    if (!earlier->needs_guard)
        return 0;
    if (strcmp(earlier->kind, crash_kind_name(CRASH_MEMORY_LEAK)) == 0)
        return CHECKED_HEAP | DETECT_LEAKS;
    if (strcmp(earlier->kind, crash_kind_name(CRASH_UNINITIALISED_VALUE)) == 0)
        return CHECKED_HEAP | DETECT_UNSET;
    return CHECKED_HEAP;
}

static void follow_inputs(const struct triage *triage, const struct map *tried,
                          struct bug_verdict *verdict)
{
    const struct earlier_bug *earlier = verdict->earlier;
    const struct bug *bug;

    for (size_t i = 0; (bug = triage_bug_at(triage, i)); i++) {
        for (size_t k = 0; k < earlier->inputs.count; k++) {
            uint64_t input = earlier->inputs.items[k].hash;
            if (!has_input(bug, input) || showed_before(triage, input, bug))
                continue;
            verdict->fate = i < triage->bugs.count ? FATE_ANOTHER_BUG : FATE_HANG;
            verdict->now = bug;
            return;
        }
    }
    for (size_t k = 0; k < earlier->inputs.count; k++) {
        uint32_t checks = map_get(tried, earlier->inputs.items[k].hash);
        if (checks != MAP_NONE && !(checks_needed(earlier) & ~checks))
            verdict->fate = FATE_FIXED;
    }
}

/* Known bugs choose first, and no new one may take the fingerprint of an earlier bug's ticket. */
static void make_unique(struct triage *triage)
{
    struct map owners = {0};
    struct bug *bug;

    for (size_t i = 0; i < triage->verdicts.count; i++)
        map_put(&owners, triage->verdicts.items[i].earlier->fingerprints.chief, (uint32_t)i);
    for (size_t i = 0; (bug = triage_bug_at(triage, i)); i++) {
        uint64_t *chief = &bug->fingerprints.chief;
        for (uint32_t owner; (owner = map_get(&owners, *chief)) != MAP_NONE;) {
            if (owner < triage->verdicts.count && triage->verdicts.items[owner].now == bug &&
                triage->verdicts.items[owner].fate == FATE_STILL_THERE)
                break;
            *chief = hash_mix(*chief + 1);
        }
        map_put(&owners, *chief, (uint32_t)triage->verdicts.count);
    }
    map_free(&owners);
}

void verdicts_reach(struct triage *triage, const struct baseline *baseline, const struct map *tried)
{
    struct bug *bug;

    triage->has_baseline = baseline;
    for (size_t i = 0; baseline && (bug = triage_bug_at(triage, i)); i++)
        bug->novelty = NOVELTY_NEW;
    for (size_t i = 0; baseline && i < baseline->bugs.count; i++)
        array_push(&triage->verdicts,
                   (struct bug_verdict){&baseline->bugs.items[i], FATE_UNTESTED, NULL});
    for (const struct proof *proof = proofs; proof < proofs + COUNT_OF(proofs); proof++)
        for (size_t i = 0; i < triage->verdicts.count; i++)
            match(triage, proof, &triage->verdicts.items[i]);
    for (size_t i = 0; i < triage->verdicts.count; i++)
        if (!triage->verdicts.items[i].now)
            follow_inputs(triage, tried, &triage->verdicts.items[i]);
    make_unique(triage);
}

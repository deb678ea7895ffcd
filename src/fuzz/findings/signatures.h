/*
 * Recognises a crash that has been examined before, from the crashing thread's own state and with
 * no further run.
 *
 * A signature is the signal, the failing instruction, and the return addresses that lead from there
 * to the program's own code. The examination's unwinder has shown where on the stack those lie. So
 * two bad calls of strcpy differ in the word at the stack pointer, and two assertions in the fifth
 * of five words; a fault in the program's own code needs no word at all.
 */
#ifndef FUZZ_FINDINGS_SIGNATURES_H
#define FUZZ_FINDINGS_SIGNATURES_H

#include "agent/abi.h"
#include "base/array.h"
#include "base/map.h"
#include "triage/analyzer.h"

#define SIGNATURE_WORDS 24

/* A crash as a run of the campaign has shown it. */
struct symptom {
    int signal;
    const struct fault *fault; /* may be NULL */
    bool under_guard;
    uint32_t complaint; /* as in struct guard_control */
};

struct signature {
    uint32_t bug;         /* the owner's number for it */
    bool is_exact;        /* it settles the kind and the place; otherwise other bugs may share it */
    bool is_misalignment; /* under the guard, and no examination has found the blocks */
    uint64_t n_seen, next_due;
    struct guard_excuse excuse; /* of a symptom under the guard */
    uint64_t n_unexcused;       /* runs that it has cut short */

    uint32_t next; /* with the same signal and instruction, or MAP_NONE */
    unsigned n_words;
    uint16_t offsets[SIGNATURE_WORDS];
    uint64_t words[SIGNATURE_WORDS];
};

/* A zeroed one is empty. Its items move as it grows. */
struct signatures {
    ARRAY(struct signature) list;
    struct map first;
};

void signatures_free(struct signatures *signatures);

/* Equal for symptoms with the same signal and instruction. */
uint64_t symptom_key(const struct symptom *symptom);

/* NULL if the symptom is new. */
struct signature *signatures_find(struct signatures *signatures, const struct symptom *symptom);
/* Whether the examination saw the same frames as the campaign's run. */
bool symptom_is_of(const struct symptom *symptom, const struct finding *finding);
/* Adds the signature of a new symptom, by what its examination found. */
struct signature *signatures_learn(struct signatures *signatures, const struct symptom *symptom,
                                   const struct finding *finding);

/* Counts a crash, and says ever more rarely that it is time to examine one again. */
bool signature_is_due(struct signature *signature);

#endif

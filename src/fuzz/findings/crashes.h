/*
 * Which crashes are saved. A bug is a kind and a place, as triage has them. Its first crash is
 * always saved, whatever its edges, and then a few more that differ in their paths or their
 * callers.
 */
#ifndef FUZZ_FINDINGS_CRASHES_H
#define FUZZ_FINDINGS_CRASHES_H

#include "fuzz/findings/findings.h"
#include "fuzz/findings/known_errors.h"
#include "fuzz/findings/path_set.h"
#include "triage/groups.h"

/* From here on, a symptom's `complaint` stands for traces that have parted. */
#define UNSET_COMPLAINTS (1U << 20)

/* An input that has crashed under the heap guard, and how. */
struct alarm {
    struct symptom symptom;
    struct guard_setting setting;
    bool is_certain; /* nothing but a heap error explains it */
};

/* It borrows the verdict's fault. */
static inline struct alarm alarm_from_verdict(const struct guard_verdict *verdict)
{
    return (struct alarm){
        {verdict->signal, verdict->fault, true, verdict->complaint}, verdict->setting, true};
}

struct crashes {
    struct guard *guard; /* the owner sets it, if there is one */
    struct known_errors known;
    ARRAY(struct waiting_alarm) alarms;
    struct findings *findings;
    struct signatures signatures;
    struct groups groups;
    ARRAY(struct known_bug {
        unsigned n_files;
        struct path_set paths; /* of those files */
        struct map stacks;
    })
    bugs; /* by group */
    struct path_set
        examined[2]; /* the paths of plain crashes, and the plain paths of the guard's */
    struct finding finding;
    struct budget optional; /* for examining crashes whose signature is known */
};

/* `crashes` is zeroed. */
void crashes_init(struct crashes *crashes, struct findings *findings);
void crashes_free(struct crashes *crashes);

/* Takes the runner's last run, of `input`. `meta` gives its origin and time. */
int crashes_take(struct crashes *crashes, struct bytes input, struct run *run,
                 struct input_meta meta, struct error *err);
/*
 * Notes an alarm. `run` is the input's whole run, or NULL. Nothing is run or saved until
 * crashes_settle, which is told where the inputs came from.
 */
void crashes_note(struct crashes *crashes, struct bytes input, const struct alarm *alarm,
                  const struct run *run);
int crashes_settle(struct crashes *crashes, const struct origin *origin, struct error *err);
/* Examines an input only to learn the excuses that it needs. */
int crashes_learn_excuses(struct crashes *crashes, struct bytes input, struct error *err);

/*
 * Runs a file that was saved before, so that its bug is counted and known. `earlier` runs it if it
 * was found under another target than today's, and is otherwise NULL.
 */
int crashes_recall(struct crashes *crashes, const struct saved_file *file, struct analyzer *earlier,
                   struct error *err);

#endif

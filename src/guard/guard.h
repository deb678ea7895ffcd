/*
 * The heap guard, seen from outside: it has targets preload a guarding allocator, and tells the
 * errors that this finds from a program's mere need for aligned blocks.
 */
#ifndef GUARD_GUARD_H
#define GUARD_GUARD_H

#include "base/file.h"
#include "guard/abi.h"
#include "trace/tracer.h"

enum guard_use {
    GUARD_OFF,
    GUARD_QUEUE, /* beside the ordinary runs */
    GUARD_ALWAYS,
    GUARD_AUTO, /* as GUARD_QUEUE, and a campaign's own runs get the cheap checks */
};
#define GUARD_USE_CHOICES "off|queue|always|auto"

/* In the name of a crash file that crashes under the guard only. */
#define GUARD_MARK ",heap-guard"

/* The guard's code would be traced with the program's. */
#define GUARD_NO_UNSET_IF_STATIC "--detect unset cannot work in a program that is linked statically"

struct guard;

/*
 * Fails, saying why, for a program in which the guard cannot work. The cause is empty if the
 * program does not start anyway: whoever runs it next says so. The options' strings must outlive
 * it.
 */
int guard_open(const struct tracer_options *options, struct guard **out, struct error *err);
void guard_close(struct guard *guard);

/* Puts a target under this guard, which must outlive it. */
const struct preload *guard_preload(const struct guard *guard);
/* What those runs use from now on, and what they have reported. */
struct guard_control *guard_control(const struct guard *guard);
const char *guard_library_path(const struct guard *guard);
/* The program as it is; its guarded runs use a copy if guard_preload names one. */
const char *guard_program_path(const struct guard *guard);

/* With the alignment that the program is known to need, and the present excuses. */
struct guard_setting guard_setting(const struct guard *guard, enum guard_layout layout,
                                   bool patterned);
/* Sets the errors that examinations go past from now on. */
void guard_excuse(struct guard *guard, const struct guard_excuses *excuses);

struct guard_verdict {
    enum outcome outcome;         /* a crash is no artefact of misalignment */
    int signal;                   /* of a crash */
    struct guard_setting setting; /* that shows it */
    const struct fault *fault;    /* as in struct ending */
    uint32_t complaint;           /* as in struct guard_control */
};

/* Runs an input natively under the guard: once, unless something needs explaining. */
int guard_examine(struct guard *guard, struct bytes input, enum guard_layout layout, bool patterned,
                  unsigned timeout_ms, struct guard_verdict *out, struct error *err);
/* Tries GUARD_END, GUARD_START, and GUARD_END with the pattern, until one finds something. */
int guard_examine_fully(struct guard *guard, struct bytes input, unsigned timeout_ms,
                        struct guard_verdict *out, struct error *err);

/* How many runs the examinations have taken. */
uint64_t guard_run_count(const struct guard *guard);
/* How many of them have put a failure down to misaligned blocks. */
uint64_t guard_misalignment_count(const struct guard *guard);
/*
 * For a need of alignment that comes and goes, so that no bisection can find its class: aligns half
 * of the other classes, unless more than `seen` are aligned by now.
 */
void guard_align_more(struct guard *guard, uint64_t seen);

#endif

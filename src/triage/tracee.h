/* A thread that ptrace has stopped, with the modules of its process. */
#ifndef TRIAGE_TRACEE_H
#define TRIAGE_TRACEE_H

#include <sys/types.h>
#include <sys/user.h>

#include "target/proc_maps.h"
#include "triage/crash.h"

struct tracee {
    pid_t tid;
    struct user_regs_struct regs;
    struct proc_maps maps;
    struct Dwfl *modules; /* NULL if they cannot be read */
};

/* Reads no debug information, which would cost far more than the run. */
void tracee_open(struct tracee *tracee, pid_t tid);
void tracee_close(struct tracee *tracee);

struct site tracee_site(const struct tracee *tracee, struct crash *crash, uint64_t address,
                        bool is_caller);
/* Fills `crash->stack`, as far as it leads through code. */
void tracee_unwind(const struct tracee *tracee, struct crash *crash);

/* Where a symbol lies in the first module whose file name starts so; or 0. */
uint64_t tracee_symbol(const struct tracee *tracee, const char *module_prefix, const char *name);
/* NULL if that module cannot be read. */
struct Elf *tracee_elf(const struct tracee *tracee, const char *path);
/* NULL without a symbol. */
const char *tracee_function_name(const struct tracee *tracee, const struct crash *crash,
                                 const struct site *site);
/* Whether the program has called a function of the run-time system with this in its name. */
bool tracee_is_inside(const struct tracee *tracee, const struct crash *crash, const char *part);

#endif

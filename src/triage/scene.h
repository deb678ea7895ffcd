/* A thread that ptrace has stopped, with the modules of its process. */
#ifndef TRIAGE_SCENE_H
#define TRIAGE_SCENE_H

#include <sys/types.h>
#include <sys/user.h>

#include "triage/crash.h"

struct scene {
    pid_t tid;
    struct user_regs_struct regs;
    struct Dwfl *modules; /* NULL if they cannot be read */
};

/* Reads no debug information, which would cost far more than the run. */
void scene_open(struct scene *scene, pid_t tid);
void scene_close(struct scene *scene);

/* Whether the address is mapped with a permission: 'r', 'w' or 'x'. */
bool scene_allows(const struct scene *scene, uint64_t address, char permission);

struct site scene_site(const struct scene *scene, struct crash *crash, uint64_t address,
                       bool is_caller);
/* Fills `crash->stack`, as far as it leads through code. */
void scene_unwind(const struct scene *scene, struct crash *crash);

/* Where a symbol lies in the first module whose file name starts so; or 0. */
uint64_t scene_symbol(const struct scene *scene, const char *module_prefix, const char *name);
/* The same in the module at `path`, as objdump shows it. */
uint64_t scene_symbol_vaddr(const struct scene *scene, const char *path, const char *name);
/* NULL if that module cannot be read. */
struct Elf *scene_elf(const struct scene *scene, const char *path);
/* NULL without a symbol. */
const char *scene_function_name(const struct scene *scene, const struct crash *crash,
                                const struct site *site);
/* Whether the program has called a function of the run-time system with this in its name. */
bool scene_is_inside(const struct scene *scene, const struct crash *crash, const char *part);

#endif

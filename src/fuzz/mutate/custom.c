#include "fuzz/mutate/custom.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "target/target.h"

#define VARIABLE "AFL_CUSTOM_MUTATOR_LIBRARY"
#define DEFAULT_HAVOC_PERCENT 6
/* More than any version's afl_state_t takes. */
#define AFL_STATE_SIZE (16 << 20)

static const char *const hook_names[HOOK_COUNT] = {
    [HOOK_INIT] = "afl_custom_init",
    [HOOK_DEINIT] = "afl_custom_deinit",
    [HOOK_FUZZ] = "afl_custom_fuzz",
    [HOOK_FUZZ_COUNT] = "afl_custom_fuzz_count",
    [HOOK_SPLICE_OPTOUT] = "afl_custom_splice_optout",
    [HOOK_DESCRIBE] = "afl_custom_describe",
    [HOOK_POST_PROCESS] = "afl_custom_post_process",
    [HOOK_POST_RUN] = "afl_custom_post_run",
    [HOOK_INIT_TRIM] = "afl_custom_init_trim",
    [HOOK_TRIM] = "afl_custom_trim",
    [HOOK_POST_TRIM] = "afl_custom_post_trim",
    [HOOK_HAVOC_MUTATION] = "afl_custom_havoc_mutation",
    [HOOK_HAVOC_PROBABILITY] = "afl_custom_havoc_mutation_probability",
    [HOOK_QUEUE_GET] = "afl_custom_queue_get",
    [HOOK_QUEUE_NEW_ENTRY] = "afl_custom_queue_new_entry",
};

/*
 * In place of AFL++'s state, a library gets memory that faults. One that uses it is then named,
 * where zeroes would have it misbehave in silence. A signal handler needs these to be global.
 */
static struct {
    char *state;
    struct sigaction earlier;
    sigjmp_buf way_out;
} trap;
static _Thread_local volatile sig_atomic_t is_in_hook;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (is_in_hook && (uintptr_t)info->si_addr - (uintptr_t)trap.state < AFL_STATE_SIZE)
        siglongjmp(trap.way_out, 1);
    sigaction(number, &trap.earlier, NULL); /* the fault then happens again */
}

static int set_trap(struct error *err)
{
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    void *state = mmap(NULL, AFL_STATE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (state == MAP_FAILED)
        return error_errno(err, "cannot map memory for the custom mutators");
    trap.state = state;
    sigaction(SIGSEGV, &action, &trap.earlier);
    return 0;
}

/* The arguments of any hook, and the buffer that it may return. */
struct hook_call {
    struct bytes input, donor;
    size_t number; /* a seed, a greatest size or a truth value */
    const char *paths[2];
    uint8_t *out;
};

static int64_t dispatch(struct mutator *mutator, enum mutator_hook hook, struct hook_call *c)
{
    void *f = mutator->hooks[hook], *state = mutator->state;
    uint8_t *data = c->input.data;
    size_t size = c->input.size;

    switch (hook) {
    case HOOK_INIT:
        mutator->state = ((void *(*)(void *, unsigned))f)(trap.state, (unsigned)c->number);
        break;
    case HOOK_DEINIT:
    case HOOK_POST_RUN:
        ((void (*)(void *))f)(state);
        break;
    case HOOK_SPLICE_OPTOUT: /* it only has to be there */
        break;
    case HOOK_FUZZ:
        return ((int64_t(*)(void *, uint8_t *, size_t, uint8_t **, uint8_t *, size_t, size_t))f)(
            state, data, size, &c->out, c->donor.data, c->donor.size, c->number);
    case HOOK_FUZZ_COUNT:
        return ((uint32_t(*)(void *, uint8_t *, size_t))f)(state, data, size);
    case HOOK_DESCRIBE:
        c->out = ((uint8_t * (*)(void *, size_t)) f)(state, c->number);
        break;
    case HOOK_POST_PROCESS:
        return ((int64_t(*)(void *, uint8_t *, size_t, uint8_t **))f)(state, data, size, &c->out);
    case HOOK_INIT_TRIM:
        return ((int32_t(*)(void *, uint8_t *, size_t))f)(state, data, size);
    case HOOK_TRIM:
        return ((int64_t(*)(void *, uint8_t **))f)(state, &c->out);
    case HOOK_POST_TRIM:
        return ((int32_t(*)(void *, uint8_t))f)(state, (uint8_t)c->number);
    case HOOK_HAVOC_MUTATION:
        return ((int64_t(*)(void *, uint8_t *, size_t, uint8_t **, size_t))f)(state, data, size,
                                                                              &c->out, c->number);
    case HOOK_HAVOC_PROBABILITY:
        return ((uint8_t(*)(void *))f)(state);
    case HOOK_QUEUE_GET:
        return ((uint8_t(*)(void *, const char *))f)(state, c->paths[0]);
    case HOOK_QUEUE_NEW_ENTRY:
        return ((uint8_t(*)(void *, const char *, const char *))f)(state, c->paths[0], c->paths[1]);
    }
    return 0;
}

static int64_t fail(struct mutators *mutators, const struct mutator *mutator,
                    enum mutator_hook hook, const char *what)
{
    if (!mutators->failed) {
        error_set(&mutators->failure, "%s of %s %s", hook_names[hook], mutator->path, what);
        error_remedy(&mutators->failure, "repair the library, or take it out of " VARIABLE);
    }
    mutators->failed = true;
    return 0;
}

/* Gives 0 for a hook that is missing or fails. */
static int64_t call(struct mutators *mutators, struct mutator *mutator, enum mutator_hook hook,
                    struct hook_call *arguments)
{
    if (mutators->failed || !mutator->hooks[hook])
        return 0;
    if (sigsetjmp(trap.way_out, 0)) {
        is_in_hook = false;
        fail(mutators, mutator, hook, "uses AFL++'s own afl_state_t, which only afl-fuzz has");
        error_remedy(&mutators->failure,
                     "run that library in an afl-fuzz beside this campaign, which takes in its "
                     "finds, or change it to leave that argument alone");
        return 0;
    }
    is_in_hook = true;
    int64_t result = dispatch(mutator, hook, arguments);
    is_in_hook = false;
    return result;
}

/* For the hooks that return a buffer and its size. As in AFL++, what is too long is cut. */
static struct bytes call_for_bytes(struct mutators *mutators, struct mutator *mutator,
                                   enum mutator_hook hook, struct hook_call arguments)
{
    int64_t size = call(mutators, mutator, hook, &arguments);

    if (mutators->failed || !arguments.out)
        return (struct bytes){0};
    return (struct bytes){arguments.out, MIN((size_t)MAX(size, 0), MAX_INPUT_SIZE)};
}

static struct bytes copy_into(uint8_t *room, struct bytes input)
{
    if (input.data)
        memmove(room, input.data, input.size);
    return (struct bytes){room, input.size};
}

static int check_hooks(void *library, struct mutator *mutator, struct error *err)
{
    void **hooks = mutator->hooks;

    if (!hooks[HOOK_INIT] || !hooks[HOOK_DEINIT]) {
        error_set(err, "%s is no custom mutator: it lacks %s", mutator->path,
                  hook_names[hooks[HOOK_INIT] ? HOOK_DEINIT : HOOK_INIT]);
        return error_remedy(err, "every library in " VARIABLE " must export that, in C++ as "
                                 "extern \"C\"");
    }
    if (dlsym(library, "afl_custom_fuzz_send")) {
        error_set(err, "%s has afl_custom_fuzz_send, which ptortoise cannot honour", mutator->path);
        return error_remedy(err, "ptortoise delivers each input itself, so that its crashes can be "
                                 "run again: build the library without that hook");
    }
    if (!hooks[HOOK_FUZZ]) /* its former name */
        hooks[HOOK_FUZZ] = dlsym(library, "afl_custom_mutator");
    if (!hooks[HOOK_INIT_TRIM] || !hooks[HOOK_TRIM] || !hooks[HOOK_POST_TRIM])
        hooks[HOOK_INIT_TRIM] = hooks[HOOK_TRIM] = hooks[HOOK_POST_TRIM] = NULL;
    return 0;
}

/* It is never unloaded, since it may have threads or exit handlers. */
static int load(struct mutators *mutators, const char *path, uint32_t seed, struct error *err)
{
    void *library = dlopen(path, RTLD_NOW);
    struct mutator mutator = {(char *)path, .havoc_percent = DEFAULT_HAVOC_PERCENT};

    if (!library) {
        error_set(err, "cannot load the custom mutator %s: %s", path, dlerror());
        return error_remedy(err, VARIABLE " takes paths of shared libraries, with ; between them;"
                                          "\none in this folder needs ./ before its name");
    }
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        mutator.hooks[hook] = dlsym(library, hook_names[hook]);
    if (check_hooks(library, &mutator, err))
        return -1;
    call(mutators, &mutator, HOOK_INIT, &(struct hook_call){.number = seed});
    if (mutator.hooks[HOOK_HAVOC_PROBABILITY])
        mutator.havoc_percent =
            (unsigned)call(mutators, &mutator, HOOK_HAVOC_PROBABILITY, &(struct hook_call){0});
    if (mutator.havoc_percent > 100)
        fail(mutators, &mutator, HOOK_HAVOC_PROBABILITY, "is above 100");
    mutator.path = mem_strdup(path);
    array_push(&mutators->list, mutator);
    return mutators_check(mutators, err);
}

int mutators_open(struct mutators *mutators, const char *paths, uint32_t seed, struct error *err)
{
    if (!paths || !paths[0])
        return 0;
    char *copy = mem_strdup(paths), *rest = copy;
    int result = set_trap(err);

    mutators->argument = mem_alloc(MAX_INPUT_SIZE, 1);
    mutators->last_raw.data = mem_alloc(MAX_INPUT_SIZE, 1);
    mutators->last_processed.data = mem_alloc(MAX_INPUT_SIZE, 1);
    while (rest && result == 0) {
        const char *path = strsep(&rest, ";:,");
        result = path[0] ? load(mutators, path, seed++, err) : 0;
    }
    mutators->post_processes = mutators_have(mutators, HOOK_POST_PROCESS);
    free(copy);
    return result;
}

void mutators_close(struct mutators *mutators)
{
    for (size_t i = 0; i < mutators->list.count; i++) {
        call(mutators, &mutators->list.items[i], HOOK_DEINIT, &(struct hook_call){0});
        free(mutators->list.items[i].path);
    }
    if (trap.state) {
        sigaction(SIGSEGV, &trap.earlier, NULL);
        munmap(trap.state, AFL_STATE_SIZE);
        trap.state = NULL;
    }
    for (size_t i = 0; i < MUTATORS_KEPT_FORMS; i++)
        free(mutators->kept[i].raw.data);
    array_free(&mutators->list);
    free(mutators->argument);
    free(mutators->last_raw.data);
    free(mutators->last_processed.data);
}

int mutators_check(const struct mutators *mutators, struct error *err)
{
    if (mutators->failed)
        *err = mutators->failure;
    return mutators->failed ? -1 : 0;
}

bool mutators_have(const struct mutators *mutators, enum mutator_hook hook)
{
    for (size_t i = 0; i < mutators->list.count; i++)
        if (mutators->list.items[i].hooks[hook])
            return true;
    return false;
}

/* Post-processing */

struct bytes mutators_process(struct mutators *mutators, struct bytes input)
{
    struct bytes *processed = &mutators->last_processed;

    if (!mutators->post_processes)
        return input;
    mutators->last_raw = copy_into(mutators->last_raw.data, input);
    *processed = copy_into(processed->data, input);
    for (size_t i = 0; i < mutators->list.count && processed->size; i++) {
        struct mutator *mutator = &mutators->list.items[i];
        if (!mutator->hooks[HOOK_POST_PROCESS])
            continue;
        struct bytes out = call_for_bytes(mutators, mutator, HOOK_POST_PROCESS,
                                          (struct hook_call){.input = *processed});
        processed->size = copy_into(processed->data, out).size;
    }
    if (processed->size && processed->size < mutators->min_size) {
        memset(processed->data + processed->size, 0, mutators->min_size - processed->size);
        processed->size = mutators->min_size;
    }
    processed->size = MIN(processed->size, mutators->max_size);
    return *processed;
}

struct bytes mutators_for_target(struct mutators *mutators, struct bytes input)
{
    struct bytes processed = mutators_process(mutators, input);

    return processed.size ? processed : input;
}

void mutators_keep_last(struct mutators *mutators)
{
    struct bytes raw = mutators->last_raw, processed = mutators->last_processed;

    if (!mutators->post_processes)
        return;
    size_t slot = mutators->n_kept++ % MUTATORS_KEPT_FORMS;
    free(mutators->kept[slot].raw.data);
    mutators->kept[slot].hash = hash_bytes(processed.data, processed.size);
    mutators->kept[slot].raw = (struct bytes){mem_copy(raw.data, raw.size), raw.size};
}

struct bytes mutators_unprocessed(const struct mutators *mutators, struct bytes processed)
{
    if (!mutators->post_processes)
        return processed;
    if (processed.data == mutators->last_processed.data)
        return mutators->last_raw;
    uint64_t hash = hash_bytes(processed.data, processed.size);
    for (size_t i = 0; i < MIN(mutators->n_kept, MUTATORS_KEPT_FORMS); i++)
        if (mutators->kept[i].hash == hash)
            return mutators->kept[i].raw;
    return processed;
}

/* The hooks that all libraries get in turn */

void mutators_post_run(struct mutators *mutators)
{
    for (size_t i = 0; i < mutators->list.count; i++)
        call(mutators, &mutators->list.items[i], HOOK_POST_RUN, &(struct hook_call){0});
}

bool mutators_queue_get(struct mutators *mutators, const char *path)
{
    for (size_t i = 0; i < mutators->list.count; i++) {
        struct mutator *mutator = &mutators->list.items[i];
        if (mutator->hooks[HOOK_QUEUE_GET] &&
            !call(mutators, mutator, HOOK_QUEUE_GET, &(struct hook_call){.paths = {path}}))
            return false;
    }
    return true;
}

bool mutators_queue_new_entry(struct mutators *mutators, const char *path, const char *parent_path)
{
    bool changed = false;

    for (size_t i = 0; i < mutators->list.count; i++)
        changed |= call(mutators, &mutators->list.items[i], HOOK_QUEUE_NEW_ENTRY,
                        &(struct hook_call){.paths = {path, parent_path}}) != 0;
    return changed;
}

bool mutators_havoc(struct mutators *mutators, struct rng *rng, struct bytes *input)
{
    bool changed = false;

    for (size_t i = 0; i < mutators->list.count; i++) {
        struct mutator *mutator = &mutators->list.items[i];
        if (!mutator->hooks[HOOK_HAVOC_MUTATION] || !rng_percent(rng, mutator->havoc_percent))
            continue;
        struct bytes out = call_for_bytes(mutators, mutator, HOOK_HAVOC_MUTATION,
                                          (struct hook_call){copy_into(mutators->argument, *input),
                                                             .number = mutators->max_size});
        if (out.size < mutators->min_size)
            continue;
        out.size = MIN(out.size, mutators->max_size);
        *input = copy_into(input->data, out);
        changed = true;
    }
    return changed;
}

/* Those of one library */

uint32_t mutator_fuzz_count(struct mutators *mutators, struct mutator *mutator, struct bytes input)
{
    return (uint32_t)call(mutators, mutator, HOOK_FUZZ_COUNT,
                          &(struct hook_call){.input = copy_into(mutators->argument, input)});
}

struct bytes mutator_fuzz(struct mutators *mutators, struct mutator *mutator, struct bytes input,
                          struct bytes donor)
{
    return call_for_bytes(mutators, mutator, HOOK_FUZZ,
                          (struct hook_call){copy_into(mutators->argument, input), donor,
                                             .number = MAX(mutators->max_size, input.size)});
}

const char *mutator_describe(struct mutators *mutators, struct mutator *mutator)
{
    struct hook_call arguments = {.number = sizeof(mutators->description) - 1};

    call(mutators, mutator, HOOK_DESCRIBE, &arguments);
    if (!arguments.out || !arguments.out[0])
        return NULL;
    return strncpy(mutators->description, (const char *)arguments.out, arguments.number);
}

static int32_t call_for_step(struct mutators *mutators, struct mutator *mutator,
                             enum mutator_hook hook, struct hook_call arguments)
{
    int64_t step = call(mutators, mutator, hook, &arguments);

    return (int32_t)(step < 0 ? fail(mutators, mutator, hook, "has returned an error") : step);
}

int32_t mutator_init_trim(struct mutators *mutators, struct mutator *mutator, struct bytes input)
{
    return call_for_step(mutators, mutator, HOOK_INIT_TRIM,
                         (struct hook_call){.input = copy_into(mutators->argument, input)});
}

struct bytes mutator_trim(struct mutators *mutators, struct mutator *mutator)
{
    struct bytes out = call_for_bytes(mutators, mutator, HOOK_TRIM, (struct hook_call){0});

    if (!out.data)
        fail(mutators, mutator, HOOK_TRIM, "has returned no buffer");
    return out;
}

int32_t mutator_post_trim(struct mutators *mutators, struct mutator *mutator, bool was_taken)
{
    return call_for_step(mutators, mutator, HOOK_POST_TRIM,
                         (struct hook_call){.number = was_taken});
}

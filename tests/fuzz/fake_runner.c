#include "tests/fuzz/fake_runner.h"

#include <string.h>

#include "base/memory.h"
#include "triage/analyzer.h"

#define SLOT_SIZE 8

struct fake fake;
static int last_status;

struct runner {
    struct edge_table *edges;
    struct hits hits;
};

static struct image *make_code(void)
{
    static const uint8_t load[] = {0x8b, 0x07}; /* mov (%rdi), %eax */
    size_t size = fake.n_edges * SLOT_SIZE;
    uint8_t *code = memset(mem_alloc(size, 1), 0xc3 /* ret */, size);

    for (size_t edge = 0; edge < fake.n_edges; edge++)
        for (size_t i = 0; i < edge % 3; i++)
            memcpy(code + edge * SLOT_SIZE + i * sizeof(load), load, sizeof(load));
    struct image *image = image_from_code("fake", code, size);
    free(code);
    return image;
}

int runner_open(const struct tracer_options *options, const struct risky_list *risky,
                struct runner **out, struct error *err)
{
    struct runner *runner = mem_alloc(1, sizeof(*runner));

    (void)options, (void)err;
    runner->edges = edge_table_create(risky);
    module_id module = edge_table_add_module(runner->edges, make_code());
    for (size_t edge = 0; edge < fake.n_edges; edge++)
        edge_table_intern(runner->edges, MODULE_UNTRACED, 0, module, edge * SLOT_SIZE);
    hits_reserve(&runner->hits, fake.n_edges);
    *out = runner;
    return 0;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    hits_free(&runner->hits);
    edge_table_free(runner->edges);
    free(runner);
}

const struct tracer_choice *runner_choice(const struct runner *runner)
{
    static const struct tracer_choice choice = {TRACER_SOFT, EXEC_FORK, .program_path = "/fake"};

    (void)runner;
    return &choice;
}

struct edge_table *runner_edges(const struct runner *runner)
{
    return runner->edges;
}

void runner_remember_traces(struct runner *runner)
{
    (void)runner;
}

void runner_accept_gaps(struct runner *runner, bool accepts)
{
    (void)runner, (void)accepts;
}

int runner_run(struct runner *runner, struct bytes input, unsigned timeout_ms, struct run *out,
               struct error *err)
{
    (void)err;
    *out = (struct run){.ending.time_us = 100, .hits = &runner->hits};
    fake.program(input, &runner->hits, out);
    last_status = out->ending.status;
    if (out->ending.time_us > timeout_ms * UINT64_C(1000))
        out->ending = (struct ending){OUTCOME_TIMED_OUT, .time_us = timeout_ms * UINT64_C(1000)};
    return 0;
}

int runner_rerun_fresh(struct runner *runner, struct bytes input, unsigned timeout_ms,
                       struct run *run, struct error *err)
{
    (void)timeout_ms, (void)err;
    if (fake.fresh_program)
        fake.fresh_program(input, &runner->hits, run);
    return 0;
}

bool runner_decode_with_libipt(struct runner *runner, struct run *run)
{
    fake.n_verified++;
    return !fake.libipt || fake.libipt(&runner->hits, run);
}

int runner_save_trace(const struct runner *runner, const char *folder, struct error *err)
{
    (void)runner, (void)folder, (void)err;
    fake.n_saved_traces++;
    return 0;
}

const char *runner_why_damaged(const struct runner *runner)
{
    (void)runner;
    return "by design";
}

int runner_check_modules(const struct runner *runner, struct error *err)
{
    (void)runner, (void)err;
    return 0;
}

int runner_explain_no_edges(const struct runner *runner, struct error *err)
{
    (void)runner;
    return error_set(err, "the runner explains why there are no edges");
}

struct analyzer *analyzer_create(const struct tracer_options *target, enum guard_use use,
                                 struct guard *guard)
{
    (void)target, (void)use, (void)guard;
    return NULL;
}

void analyzer_close(struct analyzer *analyzer)
{
    (void)analyzer;
}

void analyzer_set_timeout(struct analyzer *analyzer, unsigned timeout_ms)
{
    (void)analyzer, (void)timeout_ms;
}

struct prober *analyzer_prober(struct analyzer *analyzer)
{
    (void)analyzer;
    return NULL;
}

const struct finding *analyzer_more_findings(const struct analyzer *analyzer, size_t *count)
{
    (void)analyzer;
    *count = 0;
    return NULL;
}

int analyzer_sees_unset(struct analyzer *analyzer, struct bytes input,
                        const struct guard_excuses *excuses, bool *sees, struct error *err)
{
    (void)analyzer, (void)input, (void)excuses, (void)err;
    *sees = false;
    return 0;
}

int analyzer_examine(struct analyzer *analyzer, struct bytes input, struct finding *out,
                     struct error *err)
{
    bool crashes = !fake.crashes_natively || fake.crashes_natively(input);

    (void)analyzer, (void)err;
    fake.n_native_runs++;
    out->is_native = true;
    out->seen.outcome = crashes ? OUTCOME_CRASHED : OUTCOME_EXITED;
    out->seen.crash.kind = CRASH_SIGNAL;
    out->seen.crash.signal = last_status;
    return 0;
}

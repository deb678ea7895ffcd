#include "run/runner.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "run/snapshot_check.h"
#include "run/trace_folder.h"
#include "run/trace_memo.h"
#include "target/pins.h"
#include "trace/selection.h"

/* Enough for the pt tracer to learn each thing that it can learn, and to grow its buffer fully. */
#define MAX_REPEATS 10
/* Overflows come by chance, so another run may have none, or have them elsewhere. */
#define RUNS_TO_FILL_GAPS 3
/*
 * Fresh runs that must all be alike before a restored run that differs is held against snapshots.
 * So many hardly ever miss a path that chance takes once in eight times.
 */
#define FRESH_REPEATS 24

struct runner {
    struct tracer *tracer;
    struct risky_list *own_risky;
    struct selection selection;
    struct decoders decoders;
    struct execution last;
    struct verdict worst; /* among the last run's streams */
    struct hits hits, other_hits;
    struct hits startup_hits;
    struct hits gapped_hits; /* the most that each edge has had in the runs of one input */
    bool accepts_gaps, trusts_snapshots, remembers_traces;
    bool is_merged; /* the last result is that of several runs */
    uint64_t startup_version;
    struct verdict startup_verdict;
    struct snapshot_check check;
    struct trace_memo memo;
    bool packets_are_gone; /* the last result is not that of `last` */
    strings loaded;        /* the paths of all modules that any run has shown */
    uint64_t noted_version;
};

int runner_open(const struct tracer_options *options, const struct risky_list *risky,
                struct runner **out, struct error *err)
{
    struct runner *runner = mem_alloc(1, sizeof(*runner));

    runner->selection = (struct selection){options->modules, options->n_modules};
    if (!risky)
        risky_list_load(NULL, &runner->own_risky, err);
    runner->decoders.table = edge_table_create(risky ? risky : runner->own_risky);
    if (tracer_open(options, &runner->tracer, err)) {
        runner_close(runner);
        return -1;
    }
    runner->decoders.launch = tracer_launch(runner->tracer);
    *out = runner;
    return 0;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    tracer_close(runner->tracer);
    decoders_free(&runner->decoders);
    edge_table_free(runner->decoders.table);
    risky_list_free(runner->own_risky);
    hits_free(&runner->hits);
    hits_free(&runner->other_hits);
    hits_free(&runner->startup_hits);
    hits_free(&runner->gapped_hits);
    snapshot_check_free(&runner->check);
    trace_memo_free(&runner->memo);
    strings_free(&runner->loaded);
    free(runner);
}

const struct tracer_choice *runner_choice(const struct runner *runner)
{
    return tracer_choice(runner->tracer);
}

struct edge_table *runner_edges(const struct runner *runner)
{
    return runner->decoders.table;
}

void runner_accept_gaps(struct runner *runner, bool accepts)
{
    runner->accepts_gaps = accepts;
}

void runner_trust_snapshots(struct runner *runner)
{
    runner->trusts_snapshots = true;
}

void runner_remember_traces(struct runner *runner)
{
    runner->remembers_traces = true;
}

static void note_modules(struct runner *runner, const struct layout *layout)
{
    if (layout->version <= runner->noted_version)
        return;
    runner->noted_version = layout->version;
    for (size_t i = 0; i < layout->n_mappings; i++) {
        const char *path = layout->mappings[i].path;
        if (path[0] != '/' || strings_have(&runner->loaded, path))
            continue;
        array_push(&runner->loaded, mem_strdup(path));
        pins_add(runner->decoders.launch->target.pins, path);
    }
}

static int decode_streams(struct runner *runner, enum engine engine,
                          const struct packet_stream *streams, size_t n_streams, struct hits *hits,
                          struct verdict *worst, struct error *err)
{
    for (const struct packet_stream *stream = streams; stream < streams + n_streams; stream++) {
        struct decoder *decoder = NULL;
        note_modules(runner, stream->layout);
        if (stream->size == 0)
            continue;
        if (decoders_get(&runner->decoders, stream->layout, &decoder, err))
            return -1;
        struct verdict verdict = decoder_run(decoder, engine, stream->packets, stream->size, hits);
        if (verdict.quality > worst->quality)
            *worst = verdict;
    }
    return 0;
}

/* Starts the counts with those of the start-up, which is decoded once. */
static int count_startup(struct runner *runner, struct hits *hits, struct error *err)
{
    const struct startup *startup = runner->last.startup;
    struct hits *known = &runner->startup_hits;

    if (startup->version != runner->startup_version) {
        hits_clear(known);
        runner->startup_verdict = (struct verdict){0};
        if (decode_streams(runner, ENGINE_FAST, startup->streams, startup->n_streams, known,
                           &runner->startup_verdict, err))
            return -1;
        runner->startup_version = startup->version;
    }
    runner->worst = runner->startup_verdict;
    hits_copy(hits, known);
    hits_reserve(hits, edge_table_count(runner->decoders.table));
    return 0;
}

static int count_edges(struct runner *runner, enum engine engine, struct hits *hits,
                       struct error *err)
{
    const struct execution *last = &runner->last;
    bool uses_memo = engine == ENGINE_FAST && runner->remembers_traces;
    struct trace_digest digest = uses_memo ? trace_digest(last) : (struct trace_digest){0};

    hits_reserve(hits, edge_table_count(runner->decoders.table));
    if (uses_memo && trace_memo_get(&runner->memo, digest, hits)) {
        runner->worst = (struct verdict){0};
        return 0;
    }
    if (count_startup(runner, hits, err) ||
        decode_streams(runner, engine, last->streams, last->n_streams, hits, &runner->worst, err))
        return -1;
    if (uses_memo && runner->worst.quality == TRACE_COMPLETE)
        trace_memo_put(&runner->memo, digest, hits);
    return 0;
}

static int decode(struct runner *runner, enum engine engine, struct hits *hits, struct run *run,
                  struct error *err)
{
    const struct execution *last = &runner->last;

    if (count_edges(runner, engine, hits, err))
        return -1;
    *run = (struct run){.ending = last->ending, .hits = hits, .restored = last->restored};
    for (size_t i = 0; i < last->n_streams; i++)
        run->trace_size += last->streams[i].size;
    /* What follows a loss may well contradict the code; the loss is the cause. */
    run->quality = last->truncated ? TRACE_TRUNCATED : runner->worst.quality;
    return 0;
}

static void swap_hits(struct runner *runner)
{
    struct hits first = runner->hits;

    runner->hits = runner->other_hits;
    runner->other_hits = first;
}

struct job {
    struct bytes input;
    unsigned timeout_ms;
};

/* One of tracer_run and its kin. */
typedef int run_function(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
                         struct execution *out, struct error *err);

/* Repeats the run for as long as the tracer adapts to it. */
static int run_untruncated(struct runner *runner, const struct job *job, run_function *run,
                           struct hits *hits, struct run *out, struct error *err)
{
    for (unsigned repeats = 0;; repeats++) {
        if (run(runner->tracer, job->input, job->timeout_ms, &runner->last, err))
            return -1;
        /* A hang is too slow to repeat. */
        bool may_repeat = repeats < MAX_REPEATS && runner->last.ending.outcome != OUTCOME_TIMED_OUT;
        if (!may_repeat || !runner->last.truncated || !runner->last.worth_repeating)
            return decode(runner, ENGINE_FAST, hits, out, err);
    }
}

static int run_whole(struct runner *runner, const struct job *job, run_function *run,
                     struct hits *hits, struct run *out, struct error *err)
{
    for (unsigned n_runs = 1;; n_runs++) {
        runner->is_merged = false;
        if (run_untruncated(runner, job, run, hits, out, err))
            return -1;
        if (out->quality != TRACE_GAPPED || out->ending.outcome != OUTCOME_EXITED ||
            runner->accepts_gaps)
            return 0;
        runner->is_merged = n_runs > 1;
        if (runner->is_merged)
            hits_fill_gaps(hits, &runner->gapped_hits);
        if (n_runs == RUNS_TO_FILL_GAPS)
            return 0;
        hits_copy(&runner->gapped_hits, hits);
    }
}

static bool is_comparable(const struct run *run)
{
    return run_has_usable_trace(run) && run->ending.outcome != OUTCOME_TIMED_OUT;
}

static bool are_alike(const struct run *a, const struct run *b)
{
    return a->ending.outcome == b->ending.outcome && a->ending.status == b->ending.status &&
           hits_may_be_equal(a->hits, b->hits);
}

/* Repeats a fresh run until it comes out otherwise, if it does. Leaves the last one in `run`. */
static int look_for_variation(struct runner *runner, const struct job *job, const struct run *fresh,
                              struct run *run, bool *varies, struct error *err)
{
    *varies = false;
    for (int i = 0; i < FRESH_REPEATS && !*varies; i++) {
        if (run_whole(runner, job, tracer_run_fresh, &runner->hits, run, err))
            return -1;
        *varies = !are_alike(run, fresh);
    }
    if (*varies && run->quality == TRACE_COMPLETE && fresh->quality == TRACE_COMPLETE &&
        run->ending.outcome == fresh->ending.outcome)
        snapshot_check_note_variation(&runner->check, run->hits, fresh->hits);
    return 0;
}

/* Repeats a restored process's run in a fresh one. That result stands, but no crash is dropped. */
static int rerun_fresh(struct runner *runner, const struct job *job, struct run *run,
                       struct error *err)
{
    const struct run restored = *run;
    struct run fresh;

    bool forks =
        restored.ending.outcome != OUTCOME_EXITED || snapshot_check_wants_fork(&runner->check);
    if (run_whole(runner, job, forks ? tracer_run_fresh : tracer_run_anew, &runner->other_hits,
                  &fresh, err))
        return -1;
    bool agreed = !is_comparable(&restored) || !is_comparable(&fresh) ||
                  are_alike(&restored, &fresh) ||
                  snapshot_check_excuses(&runner->check, restored.hits, fresh.hits);
    bool fresh_crashed = fresh.ending.outcome == OUTCOME_CRASHED;
    if (restored.ending.outcome == OUTCOME_CRASHED && !fresh_crashed) {
        runner->packets_are_gone = true;
    } else if (agreed || fresh_crashed) {
        swap_hits(runner);
        *run = fresh;
        run->hits = &runner->hits;
    } else if (look_for_variation(runner, job, &fresh, run, &agreed, err)) {
        return -1;
    }
    if (run->ending.outcome == restored.ending.outcome)
        run->ending.time_us = restored.ending.time_us; /* what it costs in the campaign */
    if (!snapshot_check_record(&runner->check, agreed))
        tracer_step_down(runner->tracer, "a restored process behaves differently from a fresh one");
    return 0;
}

int runner_run(struct runner *runner, struct bytes input, unsigned timeout_ms, struct run *out,
               struct error *err)
{
    const struct job job = {input, timeout_ms};

    runner->packets_are_gone = false;
    if (run_whole(runner, &job, tracer_run, &runner->hits, out, err))
        return -1;
    if (out->restored && !runner->trusts_snapshots && is_comparable(out) &&
        snapshot_check_is_due(&runner->check))
        return rerun_fresh(runner, &job, out, err);
    return 0;
}

int runner_rerun_fresh(struct runner *runner, struct bytes input, unsigned timeout_ms,
                       struct run *run, struct error *err)
{
    if (!runner->last.restored)
        return 0;
    return rerun_fresh(runner, &(struct job){input, timeout_ms}, run, err);
}

static bool beginnings_agree(struct runner *runner)
{
    const struct execution *last = &runner->last;
    struct hits fast = {0};
    struct verdict verdicts[2] = {{0}, {0}};
    struct error unexpected;
    bool failed = false;

    hits_clear(&runner->other_hits);
    for (size_t i = 0; i < last->n_streams && !failed; i++) {
        struct packet_stream part = last->streams[i];
        part.size = MIN(part.size, MAX_LIBIPT_SIZE / last->n_streams);
        failed = decode_streams(runner, ENGINE_FAST, &part, 1, &fast, &verdicts[0], &unexpected) ||
                 decode_streams(runner, ENGINE_LIBIPT, &part, 1, &runner->other_hits, &verdicts[1],
                                &unexpected);
    }
    bool agreed = !failed && verdicts[0].quality == verdicts[1].quality &&
                  hits_equal(&fast, &runner->other_hits);
    hits_free(&fast);
    return agreed;
}

bool runner_decode_with_libipt(struct runner *runner, struct run *run)
{
    struct run reference;
    struct error unexpected; /* every module was read for the first decoding */

    if (runner->packets_are_gone)
        return true;
    if (run->trace_size > MAX_LIBIPT_SIZE || runner->is_merged) {
        if (beginnings_agree(runner))
            return true;
        /* libipt would take minutes over the whole, so there is no answer to go by. */
        if (run->trace_size > MAX_LIBIPT_SIZE) {
            run->quality = runner->worst.quality = TRACE_DESYNCED;
            return false;
        }
    }
    if (decode(runner, ENGINE_LIBIPT, &runner->other_hits, &reference, &unexpected))
        return false;
    bool agreed = reference.quality == run->quality && hits_equal(reference.hits, run->hits);
    swap_hits(runner);
    run->hits = &runner->hits;
    run->quality = reference.quality;
    return agreed;
}

size_t runner_stream_count(const struct runner *runner)
{
    return runner->last.n_streams;
}

size_t runner_last_branches(struct runner *runner, size_t stream, struct transfer *out, size_t most)
{
    const struct packet_stream *chosen = &runner->last.streams[stream];
    struct decoder *decoder = NULL;
    struct error unexpected; /* every module was read for the first decoding */

    if (chosen->size == 0 || decoders_get(&runner->decoders, chosen->layout, &decoder, &unexpected))
        return 0;
    return decoder_last_branches(decoder, chosen->packets, chosen->size, out, most);
}

int runner_save_trace(const struct runner *runner, const char *folder, struct error *err)
{
    struct decoders decoders = {.table = edge_table_create(NULL),
                                .launch = runner->decoders.launch};
    const struct execution *last = &runner->last;
    ARRAY(struct packet_stream) streams = {0};

    for (size_t i = 0; i < last->n_streams; i++)
        array_push(&streams, last->streams[i]);
    for (size_t i = 0; i < last->startup->n_streams; i++)
        array_push(&streams, last->startup->streams[i]);
    int result = trace_folder_write(folder, streams.items, streams.count, &decoders, err);
    array_free(&streams);
    decoders_free(&decoders);
    edge_table_free(decoders.table);
    return result;
}

const char *runner_why_damaged(const struct runner *runner)
{
    if (runner->last.truncated)
        return runner->last.why_truncated;
    switch (runner->worst.quality) {
    case TRACE_COMPLETE:
        return NULL;
    case TRACE_TRUNCATED:
        return "it ends inside a packet";
    case TRACE_GAPPED:
        return "the CPU wrote packets faster than memory took them";
    case TRACE_DESYNCED:
        break;
    }
    if (runner->worst.unread && runner->worst.errors > runner->worst.unplaced)
        return "too much of it is beyond the fast engine";
    return runner->worst.unplaced ? "it passes through code that has no file"
                                  : "its packets contradict the code in the files";
}

static int list_loaded(const struct runner *runner, struct error *err)
{
    error_remedy(err, "--module takes one of the files that were loaded:");
    for (size_t i = 0; i < runner->loaded.count; i++) {
        char *name = text_printable(file_name(runner->loaded.items[i]));
        error_remedy(err, "%s%s%s", err->remedy, i % 4 ? " " : "\n  ", name);
        free(name);
    }
    return -1;
}

int runner_check_modules(const struct runner *runner, struct error *err)
{
    for (size_t i = 0; i < runner->selection.n_names; i++) {
        const char *name = runner->selection.names[i];
        bool matched = false;
        for (size_t k = 0; k < runner->loaded.count && !matched; k++)
            matched = selection_name_matches(name, runner->loaded.items[k]);
        if (!matched) {
            error_set(err, "--module %s matches nothing that the target loaded", name);
            return list_loaded(runner, err);
        }
    }
    return 0;
}

int runner_explain_no_edges(const struct runner *runner, struct error *err)
{
    const char *damage = runner_why_damaged(runner);

    if (runner_check_modules(runner, err))
        return -1;
    if (damage) {
        error_set(err, "the trace shows no edges, and is damaged: %s", damage);
        return error_remedy(err, "run `ptortoise doctor --selftest`, or try the other --tracer");
    }
    if (runner->last.ending.left_child) {
        error_set(err,
                  "the trace shows no edges: %s exits and leaves its work to a child in the "
                  "background, as a daemon does",
                  runner_choice(runner)->program_path);
        return error_remedy(err, "a run ends with the first process; give the program its option "
                                 "for staying in the foreground");
    }
    if (runner->selection.n_names) {
        error_set(err,
                  "the trace shows no edges: no branch ran in the modules that --module names");
        return error_remedy(err, "use an input that reaches them, or leave --module out");
    }
    error_set(err, "the trace shows no edges: %s ran no branch of its own",
              runner_choice(runner)->program_path);
    return error_remedy(err, "check that it runs by hand; if it is packed, unpack it first;\n"
                             "to trace a run-time library, name it with --module");
}

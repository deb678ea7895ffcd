#include "tests/fuzz/fake_campaign.h"

struct fake_campaign campaign;

static void on_message(void *context, enum severity severity, const char *text)
{
    (void)context, (void)severity;
    campaign.said = format("%s%s\n", campaign.said, text);
}

static void on_chosen(void *context, const struct tracer_choice *choice)
{
    (void)context, (void)choice;
}

static void on_progress(void *context, const struct stats *latest, bool fuzzing)
{
    (void)context, (void)fuzzing;
    campaign.stats = *latest;
}

static void on_crash(void *context, const char *path)
{
    on_message(context, SEVERITY_NOTE, path);
}

static void on_bug(void *context, const struct crash_keys *keys)
{
    (void)context, (void)keys;
}

void fake_prepare(void (*program)(struct bytes, struct hits *, struct run *), const char *seeds)
{
    static char *const argv[] = {"fake", NULL};

    fake = (struct fake){FAKE_EDGES, .program = program};
    campaign.options = campaign_defaults();
    campaign.options.tracer.target.argv = argv;
    campaign.options.cpu = PIN_NOWHERE;
    campaign.options.seeds_path = seeds;
    campaign.options.out_path = fresh_path("out");
    campaign.options.repeatable = true;
    campaign.options.stop = &campaign.stop;
    campaign.instance = format("%s/default", campaign.options.out_path);
}

int fake_attempt(uint64_t n_runs)
{
    static const struct listener listener = {on_message, on_chosen, on_progress, on_crash,
                                             .bug = on_bug};
    enum campaign_end end;

    campaign.said = "";
    campaign.stop = 0;
    campaign.options.max_execs = n_runs;
    return campaign_run(&campaign.options, &listener, &end, &campaign.err);
}

void fake_fuzz(uint64_t n_runs)
{
    assert_ok(fake_attempt(n_runs), &campaign.err);
}

void fake_resume(uint64_t n_runs)
{
    campaign.options.seeds_path = NULL;
    fake_fuzz(n_runs);
}

void hits_only(struct hits *hits, edge_id edge, uint32_t times)
{
    hits_clear(hits);
    hits_add(hits, edge, times);
}

void end_in_crash(struct run *run, int number)
{
    run->ending.outcome = OUTCOME_CRASHED;
    run->ending.status = number;
}

void by_first_byte(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    hits_only(hits, input.data[0] % 4, 1);
}

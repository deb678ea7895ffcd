#include "cli/mending.h"

#include "fuzz/mend/lone_mender.h"
#include "triage/analyzer.h"

struct mending {
    const struct minimiser *plain;
    struct lone_mender mender;
};

static int test(void *context, struct bytes candidate, bool *holds, struct error *err)
{
    const struct minimiser *plain = ((struct mending *)context)->plain;

    return plain->test(plain->context, candidate, holds, err);
}

static void mend(void *context, struct bytes candidate, struct input_layout *layout)
{
    lone_mender_mend(&((struct mending *)context)->mender, candidate, layout);
}

int mending_minimise(const struct minimiser *minimiser, struct bytes *input,
                     const struct tracer_options *target, struct analyzer *analyzer,
                     unsigned timeout_ms, struct error *err)
{
    struct runner *runner = NULL;
    struct error untraceable;

    if (input->size == 0 || input->size > MAX_INPUT_SIZE ||
        runner_open(target, NULL, &runner, &untraceable))
        return minimise(minimiser, input, err);
    struct mending mending = {
        minimiser, {runner, analyzer_prober(analyzer), timeout_ms, .stop = minimiser->stop}};
    struct minimiser whole = {
        .test = test, .context = &mending, .stop = minimiser->stop, .mend = mend};
    lone_mender_study(&mending.mender, *input, &whole.layout);
    int result = minimise(&whole, input, err);
    layout_free(&whole.layout);
    lone_mender_free(&mending.mender);
    runner_close(runner);
    return result;
}

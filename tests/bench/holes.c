/* What one hole in a hardware recording costs the fast engine, and whether libipt agrees. */
#include <time.h>

#include "tests/decoder/recordings.h"

#define HOLES 41
#define TIMINGS 5

/* The best of a few, so with a warm cache. */
static double decoding_time(struct decoder *decoder, struct bytes trace, struct hits *hits)
{
    double best = 0;

    for (int i = 0; i < TIMINGS; i++) {
        struct timespec start, end;

        hits_clear(hits);
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &start);
        decoder_run(decoder, ENGINE_FAST, trace.data, trace.size, hits);
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &end);
        double us =
            (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3;
        best = i == 0 ? us : MIN(best, us);
    }
    return best;
}

static int compare_ratios(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const struct recording *recording, const struct risky_list *risky)
{
    struct opened_recording opened = recording_open(recording, risky, 0);
    struct hits hits = {0}, expected = {0};
    struct rng rng = {1};
    double ratios[HOLES], whole_us = 0;
    int n_equal = 0;

    for (int i = 0; i < HOLES; i++) {
        struct bytes holed = recording_with_hole(opened.trace, &rng);

        whole_us = decoding_time(opened.decoder, opened.trace, &hits);
        ratios[i] = decoding_time(opened.decoder, holed, &hits) / whole_us;
        hits_clear(&expected);
        decoder_run(opened.decoder, ENGINE_LIBIPT, holed.data, holed.size, &expected);
        n_equal += hits_equal(&hits, &expected);
        free(holed.data);
    }
    qsort(ratios, HOLES, sizeof(ratios[0]), compare_ratios);
    printf("%-6s whole: %4.0f us; with a hole, times that: %.2f (%.2f-%.2f); libipt's edges: %d of "
           "%d\n",
           recording->name, whole_us, ratios[HOLES / 2], ratios[0], ratios[HOLES - 1], n_equal,
           HOLES);
    hits_free(&hits);
    hits_free(&expected);
    recording_close(&opened);
}

int main(void)
{
    struct risky_list *risky = NULL;
    struct error err;

    if (risky_list_load(NULL, &risky, &err))
        return 1;
    for (size_t i = 0; i < N_USER_RECORDINGS; i++)
        measure(&recordings[i], risky);
    risky_list_free(risky);
    return 0;
}

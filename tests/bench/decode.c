/*
 * Times the fast engine against libipt's bare packet loop, the libipt engine and libxdc: on the
 * hardware recordings, and on the traces of small campaigns, each of which it sees only once. The
 * contenders take turns, so that a ratio compares neighbours in time.
 *
 * usage: decode [PATH/libxdc.so]    (or $LIBXDC; the recordings are found as the tests find them)
 */
#include <dlfcn.h>
#include <intel-pt.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/file.h"
#include "base/memory.h"
#include "fuzz/mutate/mutate.h"
#include "run/decoders.h"
#include "tests/bench/ratios.h"
#include "tests/decoder/recordings.h"
#include "trace/tracer.h"

#define ROUNDS 15
#define MIN_SECONDS 0.02
/* A shorter trace measures the set-up. */
#define MIN_TRACE_SIZE 4096
#define LONGER 10

#define CAMPAIGN_ROUNDS 7
#define RUNS_PER_ROUND 1000
/* libipt is too slow for every trace. */
#define RUNS_PER_SAMPLE 40
#define TIMEOUT_MS 100

#define PAGE 4096
#define XDC_BITMAP_SIZE 65536
#define XDC_END_MARK 0x55
#define XDC_LAST_SUCCESS 1

/* libxdc's interface, release 1. */
struct xdc {
    void *(*init)(uint64_t filters[4][2], void *(*fetch)(void *, uint64_t, bool *), void *context,
                  void *bitmap, size_t bitmap_size);
    int (*decode)(void *decoder, uint8_t *packets, size_t size);
    void (*free)(void *decoder);
};

enum contender {
    LIBIPT,
    PACKET_LOOP,
    XDC,
    FAST,
    FAST_LONGER,
    CONTENDER_COUNT
};

struct subject {
    struct bytes trace, longer;
    struct decoder *decoder;
    struct hits hits[CONTENDER_COUNT];
    const struct xdc *xdc;
    void *xdc_decoder; /* NULL without libxdc */
    bool xdc_failed;
};

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int load_xdc(const char *path, struct xdc *xdc, struct error *err)
{
    void *library = dlopen(path, RTLD_NOW);

    if (!library)
        return error_set(err, "%s", dlerror());
    *(void **)&xdc->init = dlsym(library, "libxdc_init");
    *(void **)&xdc->decode = dlsym(library, "libxdc_decode");
    *(void **)&xdc->free = dlsym(library, "libxdc_free");
    if (!xdc->init || !xdc->decode || !xdc->free)
        return error_set(err, "%s is not libxdc.so", path);
    return 0;
}

static void *fetch_page(void *image, uint64_t address, bool *found)
{
    const uint8_t *bytes = NULL;

    *found = image_code(image, address & ~(uint64_t)(PAGE - 1), &bytes) >= PAGE;
    return (void *)bytes;
}

static void read_packets(const struct bytes *trace)
{
    struct pt_config config;
    struct pt_packet packet;

    pt_config_init(&config);
    config.begin = trace->data;
    config.end = trace->data + trace->size;
    struct pt_packet_decoder *libipt = pt_pkt_alloc_decoder(&config);
    for (int status = pt_pkt_sync_forward(libipt); status >= 0;)
        status = pt_pkt_next(libipt, &packet, sizeof(packet));
    pt_pkt_free_decoder(libipt);
}

/* Returns the number of bytes that it decoded. Only our engines pay for clearing their counts. */
static size_t run_once(struct subject *subject, enum contender contender)
{
    const struct bytes *trace = contender == FAST_LONGER ? &subject->longer : &subject->trace;

    if (contender == PACKET_LOOP) {
        read_packets(trace);
    } else if (contender == XDC) {
        subject->xdc_failed |=
            subject->xdc->decode(subject->xdc_decoder, trace->data, trace->size) > XDC_LAST_SUCCESS;
    } else {
        hits_clear(&subject->hits[contender]);
        decoder_run(subject->decoder, contender == LIBIPT ? ENGINE_LIBIPT : ENGINE_FAST,
                    trace->data, trace->size, &subject->hits[contender]);
    }
    return trace->size;
}

static double megabytes_per_second(struct subject *subject, enum contender contender)
{
    if (contender != LIBIPT) /* which has no cache to warm */
        run_once(subject, contender);
    double start = cpu_seconds(), seconds = 0;
    size_t bytes = 0;

    /* In doubling batches, since this clock costs a system call. */
    for (size_t batch = 1; seconds < MIN_SECONDS; batch *= 2) {
        for (size_t i = 0; i < batch; i++)
            bytes += run_once(subject, contender);
        seconds = cpu_seconds() - start;
    }
    return (double)bytes / seconds / 1e6;
}

static int measure(struct subject *subject, const char *name, struct error *err)
{
    double speeds[CONTENDER_COUNT][ROUNDS];

    for (size_t round = 0; round < ROUNDS; round++)
        for (enum contender who = 0; who < CONTENDER_COUNT; who++)
            if (who != XDC || subject->xdc_decoder)
                speeds[who][round] = megabytes_per_second(subject, who);
    if (subject->hits[FAST].n_touched == 0 ||
        !hits_equal(&subject->hits[FAST], &subject->hits[LIBIPT]))
        return error_set(err, "%s: the engines found no edges, or different ones", name);
    if (subject->xdc_failed)
        return error_set(err, "%s: libxdc could not decode it", name);
    printf("%-9s", name);
    print_ratio(speeds[FAST], speeds[PACKET_LOOP], ROUNDS, 1);
    print_ratio(speeds[FAST], speeds[LIBIPT], ROUNDS, 0);
    if (subject->xdc_decoder)
        print_ratio(speeds[FAST], speeds[XDC], ROUNDS, 2);
    else
        printf(" %17s", "not given");
    print_ratio(speeds[FAST], speeds[FAST_LONGER], ROUNDS, 2);
    print_cell(speeds[FAST], ROUNDS, 0);
    putchar('\n');
    return 0;
}

/* Each recording ends with tracing off, so copies of it make one legal trace. */
static void lengthen(struct subject *subject)
{
    size_t size = subject->trace.size;

    subject->longer = (struct bytes){mem_alloc(LONGER, size), LONGER * size};
    for (size_t i = 0; i < LONGER; i++)
        memcpy(subject->longer.data + i * size, subject->trace.data, size);
}

static int bench_recording(const struct recording *recording, const char *folder,
                           const struct xdc *xdc, const struct risky_list *risky, struct error *err)
{
    static uint8_t bitmap[XDC_BITMAP_SIZE];
    uint64_t filters[4][2] = {{recording->filter.start, recording->filter.end}};
    struct decoder_config config = {.filters = &recording->filter, .n_filters = 1};
    char *trace_path = mem_printf("%s/%s/trace.pt", folder, recording->name);
    char *image_path = mem_printf("%s/%s/image.elf", folder, recording->name);
    struct edge_table *table = edge_table_create(risky);
    struct subject subject = {.decoder = decoder_create(table, &config), .xdc = xdc};
    struct image *image = NULL;
    bool failed = file_read(trace_path, SIZE_MAX / 2 / LONGER, &subject.trace, err) ||
                  image_open(image_path, &image, err) ||
                  decoder_place(subject.decoder, edge_table_add_module(table, image), 0, true, err);

    if (!failed && subject.trace.size >= MIN_TRACE_SIZE) {
        lengthen(&subject);
        subject.trace.data[subject.trace.size] = XDC_END_MARK; /* in place of file_read's NUL */
        if (xdc->init)
            subject.xdc_decoder = xdc->init(filters, fetch_page, image, bitmap, sizeof(bitmap));
        failed = measure(&subject, recording->name, err);
        if (subject.xdc_decoder)
            xdc->free(subject.xdc_decoder);
    }
    for (size_t i = 0; i < CONTENDER_COUNT; i++)
        hits_free(&subject.hits[i]);
    decoder_free(subject.decoder);
    edge_table_free(table);
    free(subject.longer.data);
    free(subject.trace.data);
    free(image_path);
    free(trace_path);
    return failed ? -1 : 0;
}

static int bench_recordings(const char *folder, const struct xdc *xdc,
                            const struct risky_list *risky, struct error *err)
{
    if (access(folder, F_OK) != 0) {
        printf("Hardware recordings: skipped, as there is no %s (set PTORTOISE_RECORDINGS)\n",
               folder);
        return 0;
    }
    printf("The fast engine on hardware recordings, warm: median (least-most) of %d rounds\n",
           ROUNDS);
    printf("%-9s %17s %17s %17s %17s %17s\n", "", "/ packet loop", "/ libipt engine", "/ libxdc",
           "cost/byte at 10x", "MB/s");
    for (size_t i = 0; i < COUNT_OF(recordings); i++)
        if (bench_recording(&recordings[i], folder, xdc, risky, err))
            return -1;
    return 0;
}

#define TEXT(literal)                                                                              \
    {                                                                                              \
        (uint8_t *)(literal), sizeof(literal) - 1                                                  \
    }
#define TIFF_TAG(id, value) id "\x01\x03\0\x01\0\0\0" value "\0\0\0"

static const struct program {
    char *argv[4];
    struct bytes seed;
    const char *seed_path; /* in its place */
} targets[] = {
    {{"readelf", "-a", "@@"}, .seed_path = "/usr/bin/true"},
    {{"tiffinfo", "-D", "@@"},
     .seed = TEXT("II*\0\x0c\0\0\0grey\x07\0" TIFF_TAG("\x00", "\x02") TIFF_TAG("\x01", "\x02")
                      TIFF_TAG("\x02", "\x08") TIFF_TAG("\x03", "\x01") TIFF_TAG("\x06", "\x01")
                          TIFF_TAG("\x11", "\x08") TIFF_TAG("\x17", "\x04") "\0\0\0\0")},
    {{"xmllint", "--noout", "@@"},
     .seed = TEXT("<?xml version=\"1.0\"?>\n<!DOCTYPE list [<!ENTITY e \"text\">]>\n"
                  "<list xmlns:n=\"urn:n\"><!-- two items --><item id=\"1\">&e;&#65;</item>\n"
                  "<n:item><![CDATA[<>]]></n:item></list>\n")},
};

/* Havoc on a queue of the inputs that showed new edges. */
struct campaign {
    struct tracer *tracer;
    struct decoders decoders;
    ARRAY(struct bytes) queue;
    struct mutation mutation;
    struct hits hits[CONTENDER_COUNT];
};

struct tally {
    double seconds, bytes, traces;
};

static int time_engine(struct campaign *campaign, const struct execution *run, enum contender who,
                       struct tally *tally, struct error *err)
{
    double start = cpu_seconds();

    hits_clear(&campaign->hits[who]);
    for (size_t i = 0; i < run->n_streams; i++) {
        const struct packet_stream *stream = &run->streams[i];
        struct decoder *decoder = NULL;

        if (decoders_get(&campaign->decoders, stream->layout, &decoder, err))
            return -1;
        decoder_run(decoder, who == FAST ? ENGINE_FAST : ENGINE_LIBIPT, stream->packets,
                    stream->size, &campaign->hits[who]);
        tally->bytes += (double)stream->size;
    }
    tally->seconds += cpu_seconds() - start;
    tally->traces++;
    return 0;
}

static int fuzz_round(struct campaign *campaign, struct tally *tallies, struct error *err)
{
    struct mutation *input = &campaign->mutation;

    for (size_t i = 0; i < RUNS_PER_ROUND; i++) {
        size_t n_edges = edge_table_count(campaign->decoders.table);
        struct execution run;

        mutation_load(input, campaign->queue.items[rng_below(input->rng, campaign->queue.count)]);
        mutate_havoc(input);
        if (tracer_run(campaign->tracer, ((struct bytes){input->data, input->size}), TIMEOUT_MS,
                       &run, err))
            return -1;
        if (run.ending.outcome != OUTCOME_EXITED || run.truncated)
            continue;
        if (time_engine(campaign, &run, FAST, &tallies[FAST], err))
            return -1;
        if (edge_table_count(campaign->decoders.table) > n_edges)
            array_push(&campaign->queue,
                       (struct bytes){mem_copy(input->data, input->size), input->size});
        if (i % RUNS_PER_SAMPLE != 0)
            continue;
        if (time_engine(campaign, &run, LIBIPT, &tallies[LIBIPT], err))
            return -1;
        if (!hits_equal(&campaign->hits[FAST], &campaign->hits[LIBIPT]))
            return error_set(err, "the engines disagree on a trace of the campaign");
    }
    return tallies[LIBIPT].bytes > 0 ? 0 : error_set(err, "the campaign's runs left no trace");
}

static int measure_campaign(struct campaign *campaign, const char *name, struct error *err)
{
    double fast[CAMPAIGN_ROUNDS], libipt[CAMPAIGN_ROUNDS];
    double kilobytes[CAMPAIGN_ROUNDS], microseconds[CAMPAIGN_ROUNDS];

    for (size_t round = 0; round < CAMPAIGN_ROUNDS; round++) {
        struct tally tallies[CONTENDER_COUNT] = {0};

        if (fuzz_round(campaign, tallies, err))
            return -1;
        fast[round] = tallies[FAST].bytes / tallies[FAST].seconds / 1e6;
        libipt[round] = tallies[LIBIPT].bytes / tallies[LIBIPT].seconds / 1e6;
        kilobytes[round] = tallies[FAST].bytes / tallies[FAST].traces / 1e3;
        microseconds[round] = tallies[FAST].seconds / tallies[FAST].traces * 1e6;
    }
    printf("%-9s", name);
    print_ratio(fast, libipt, CAMPAIGN_ROUNDS, 0);
    print_cell(fast, CAMPAIGN_ROUNDS, 0);
    print_cell(libipt, CAMPAIGN_ROUNDS, 1);
    print_cell(kilobytes, CAMPAIGN_ROUNDS, 0);
    print_cell(microseconds, CAMPAIGN_ROUNDS, 1);
    putchar('\n');
    return 0;
}

static int bench_campaign(const struct program *target, const struct risky_list *risky,
                          struct error *err)
{
    struct tracer_options options = {.kind = TRACER_SOFT, .target.argv = target->argv};
    struct campaign campaign = {.decoders.table = edge_table_create(risky)};
    struct dictionary dictionary = {0};
    struct bytes seed = target->seed;
    struct rng rng = {1};
    bool failed = (target->seed_path && file_read(target->seed_path, MAX_INPUT_SIZE, &seed, err)) ||
                  tracer_open(&options, &campaign.tracer, err);

    if (!target->seed_path)
        seed.data = mem_copy(seed.data, seed.size);
    array_push(&campaign.queue, seed);
    campaign.mutation = (struct mutation){.data = mem_alloc(MAX_INPUT_SIZE, 1),
                                          .min_size = 1,
                                          .max_size = MAX_INPUT_SIZE,
                                          .rng = &rng,
                                          .dictionary = &dictionary,
                                          .is_text = mutate_looks_like_text(seed)};
    failed = failed || measure_campaign(&campaign, target->argv[0], err);

    tracer_close(campaign.tracer);
    decoders_free(&campaign.decoders);
    edge_table_free(campaign.decoders.table);
    for (size_t i = 0; i < campaign.queue.count; i++)
        free(campaign.queue.items[i].data);
    array_free(&campaign.queue);
    for (size_t i = 0; i < CONTENDER_COUNT; i++)
        hits_free(&campaign.hits[i]);
    free(campaign.mutation.data);
    return failed ? -1 : 0;
}

static int bench_campaigns(const struct risky_list *risky, struct error *err)
{
    printf(
        "\nThe fast engine in a campaign under soft: median (least-most) of %d rounds of %d runs\n",
        CAMPAIGN_ROUNDS, RUNS_PER_ROUND);
    printf("%-9s %17s %17s %17s %17s %17s\n", "", "/ libipt engine", "MB/s", "libipt MB/s",
           "kB/trace", "us/trace");
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (bench_campaign(&targets[i], risky, err))
            return -1;
    return 0;
}

int main(int argc, char **argv)
{
    const char *xdc_path = argc > 1 ? argv[1] : getenv("LIBXDC");
    struct risky_list *risky = NULL;
    struct xdc xdc = {0};
    struct error err;

    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [PATH/libxdc.so]\n", argv[0]);
        return 1;
    }
    affinity_pin_free(); /* as a campaign does */
    bool failed = (xdc_path && *xdc_path && load_xdc(xdc_path, &xdc, &err)) ||
                  risky_list_load(NULL, &risky, &err) ||
                  bench_recordings(recordings_folder(), &xdc, risky, &err) ||
                  bench_campaigns(risky, &err);

    if (failed)
        fprintf(stderr, "error: %s\n", err.cause);
    risky_list_free(risky);
    return failed;
}

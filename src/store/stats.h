/* A campaign's figures, and the files that hold them: `fuzzer_stats` and `plot_data`. */
#ifndef STORE_STATS_H
#define STORE_STATS_H

#include "base/file.h"
#include "decoder/decoder.h"
#include "store/favour.h"

#define STATS_FILE "fuzzer_stats"
#define PLOT_FILE "plot_data"
#define MAX_STATS_SIZE (16 << 20)
#define STATS_TEXT_SIZE 64

struct stage_figures {
    uint64_t execs, probes, finds, ms;
};

/* Named as in the file. It holds no pointers, so that processes can share it. */
struct stats {
    uint64_t start_time, last_update; /* Unix time, as are the `last_` ones; 0 is never */
    uint64_t run_time, fuzzer_pid;
    uint64_t cycles_done, cycles_wo_finds;
    uint64_t execs_done;
    double execs_per_sec, execs_ps_last_min, execs_ps_now;
    uint64_t corpus_count, corpus_favored, corpus_found, corpus_imported;
    uint64_t max_depth, cur_item, pending_favs, pending_total;
    double stability, bitmap_cvg; /* percentages */
    uint64_t saved_crashes, saved_hangs;
    uint64_t last_find, last_crash, last_hang;
    uint64_t exec_timeout;
    uint64_t edges_found, edges_unstable;
    char afl_banner[STATS_TEXT_SIZE];

    char tracer[STATS_TEXT_SIZE], exec_mode[STATS_TEXT_SIZE];
    char metric[STATS_TEXT_SIZE], power_schedule[STATS_TEXT_SIZE];
    char culling[STATS_TEXT_SIZE], stage[STATS_TEXT_SIZE];
    uint64_t traces_damaged, traces_by_quality[TRACE_QUALITY_COUNT], decoder_mismatches;
    uint64_t total_crashes, total_timeouts, unconfirmed_crashes;
    uint64_t sensitive[METRIC_COUNT], record_holders;
    char target[STATS_TEXT_SIZE]; /* --target, or empty */
    uint64_t target_distance, target_entries;
    struct stage_figures solve, bounds;
    uint64_t mend_execs, mend_ms;
    uint64_t most_checksums, most_lengths, most_offsets; /* in one entry */
    char checksum_kinds[STATS_TEXT_SIZE];
    uint64_t culling_ms[CULLING_COUNT], run_time_ms;
};

/* Copies text into one of the fields above, leaving nothing that means something to a shell. */
void stats_set_text(char field[STATS_TEXT_SIZE], const char *text);

/* The text of the file. The caller frees it. */
char *stats_format(const struct stats *stats, const char *command_line);
/* Takes the keys that it knows. `text` ends with a NUL, and is spoilt. Any bytes are safe. */
void stats_parse(struct stats *stats, char *text);

/* Adds a worker's figures to those of others, with which it shares its finds. */
void stats_merge(struct stats *total, const struct stats *worker);

extern const char stats_plot_header[];
/* One line of `plot_data`. The caller frees it. */
char *stats_plot_row(const struct stats *stats);

#endif

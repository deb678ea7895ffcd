/* All that one trial leaves for the tables, as a small text that holds no path. */
#ifndef COMPARE_RECORD_H
#define COMPARE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

/* A curve has a value at the start and after each of so many equal parts of the budget. */
#define RECORD_STEPS 60
#define RECORD_TEXT_SIZE 128

enum figure {
    FIGURE_EDGES,
    FIGURE_SENSITIVE,
    FIGURE_FUNC, /* these three in the order of enum metric */
    FIGURE_LOOP,
    FIGURE_BB,
    FIGURE_SEED_EDGES,
    FIGURE_QUEUE,
    FIGURE_UNUSABLE, /* queue entries that gave no coverage in the replay */
    FIGURE_CRASHES,
    FIGURE_UNREPRODUCED,
    FIGURE_EXECS, /* 0 if the fuzzer does not say */
    FIGURE_CPU_MS,
    FIGURE_EXIT_CPU_MS, /* with what it took to stop, as the count of runs has */
    FIGURE_WALL_MS,
    FIGURE_PEAK_KB,
    FIGURE_ACCOUNTING_MS, /* wall time under each rule of culling; ours only */
    FIGURE_COVER_MS,
    FIGURE_COUNT,
};

extern const char *const figure_names[FIGURE_COUNT];

/* The figures up to here have curves. */
#define CURVE_COUNT (FIGURE_SENSITIVE + 1)

struct found_bug {
    char id[RECORD_TEXT_SIZE], kind[RECORD_TEXT_SIZE], place[RECORD_TEXT_SIZE];
    uint64_t cpu_ms; /* when its first input was saved */
    bool needs_guard;
    bool is_reported; /* the fuzzer saved one of its inputs as a crash */
};

struct record {
    char program[RECORD_TEXT_SIZE], configuration[RECORD_TEXT_SIZE];
    char processor[RECORD_TEXT_SIZE], tracer[RECORD_TEXT_SIZE], version[RECORD_TEXT_SIZE];
    uint64_t number; /* from 1 */
    uint64_t budget_ms, fingerprint, program_hash, seeds_hash;
    bool is_guarded;    /* the heap guard worked in the replay */
    bool knows_reports; /* an older record does not say which bugs were reported */
    uint64_t figures[FIGURE_COUNT];
    uint64_t curves[CURVE_COUNT][RECORD_STEPS + 1];
    ARRAY(struct found_bug) bugs;
};

/* Copies into one of the texts above what fits and can be printed. */
void record_set_text(char field[RECORD_TEXT_SIZE], const char *text);

int record_write(const struct record *record, const char *path, struct error *err);
/* record_free is due even if this fails. */
int record_read(const char *path, struct record *out, struct error *err);
void record_free(struct record *record);

/* How many bugs the trial had found after `step` parts of its budget. */
uint64_t record_bugs_at(const struct record *record, unsigned step);

#endif

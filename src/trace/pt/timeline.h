/* What the kernel's records say about a run: which thread wrote which packets, over which code. */
#ifndef TRACE_PT_TIMELINE_H
#define TRACE_PT_TIMELINE_H

#include "base/map.h"
#include "trace/pt/ring.h"
#include "trace/pt/spaces.h"

/*
 * An era is a stretch of one process's life in which code was only added, so that one layout fits
 * all of it. Exec ends an era, and so does mapping code where other code has been.
 */
typedef uint32_t era_id;

/* The packets up to `end` that the driver handed over in one piece. */
struct chunk {
    size_t end;
    uint32_t tid;
    era_id era;        /* at its start */
    size_t faults_end; /* its faults follow the previous chunk's and end here */
};

/*
 * No record says where in the packets an era ends. But new code cannot run before it has faulted,
 * and a page fault leaves both a record and a FUP packet, which ties the two sequences together.
 */
struct page_fault {
    uint64_t ip;
    era_id era;
};

/* Zeroed before its first use. */
struct timeline {
    ARRAY(struct process_space) eras;
    ARRAY(struct chunk) chunks;
    ARRAY(struct page_fault) faults;
    ARRAY(struct code_mapping) late_code; /* all that was mapped during the run */
    struct map era_of_process;
    bool truncated, records_lost;
    size_t truncated_at; /* where packets were first lost, if `truncated` */
    bool vmx;            /* the driver could not trace because VMX was on */
    bool several_tasks, executed;
    bool code_replaced; /* other than by exec */
    bool root_ended;
};

/* Replaces what `timeline` held. The run began in the process `root`, with the code of `first`. */
void timeline_read(struct timeline *timeline, const struct capture *capture, pid_t root,
                   const struct process_space *first, struct catalogue *catalogue);
const struct process_space *timeline_last_space(const struct timeline *timeline, pid_t pid);
void timeline_free(struct timeline *timeline);

#endif

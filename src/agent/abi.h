/*
 * The agent is the code that ptortoise maps into a target: a fork server, snapshots and, for the
 * soft tracer, a run-time system. This is what it and the host agree on. Assembly includes it too.
 */
#ifndef AGENT_ABI_H
#define AGENT_ABI_H

/*
 * Below the lowest address that Linux gives a program, in a range that every sanitizer counts as
 * the program's own. The small parts share one page table, which every fork has to build again.
 */
#define AGENT_BASE 0x550000000000
#define AGENT_CODE_SIZE 0x10000
#define AGENT_DATA (AGENT_BASE + AGENT_CODE_SIZE) /* private to each process */
#define AGENT_DATA_SIZE 0x40000
#define AGENT_CONTROL (AGENT_DATA + AGENT_DATA_SIZE) /* struct agent_control */
#define AGENT_RUN (AGENT_CONTROL + AGENT_PAGE)       /* struct agent_run */
#define AGENT_FAULT (AGENT_RUN + AGENT_PAGE)         /* struct fault */
#define AGENT_FAULT_SIZE 0x4000
#define AGENT_END (AGENT_BASE + 0x60000)
#define AGENT_PAGE 4096

/* What a process that restores itself keeps for that. */
#define SNAPSHOT_BASE (AGENT_BASE + 0x21000000)
#define SNAPSHOT_SIZE 0x4200000
/* Nothing of ours lies above this. */
#define AGENT_LIMIT (AGENT_BASE + 0x4100000000)

#ifndef __ASSEMBLER__
#include <stdint.h>

/* In the order of their encoding. */
/* clang-format off */
enum reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };
/* clang-format on */
#define REG_COUNT 16
#define USER_CS_64 0x33
#define RED_ZONE 128

/* Where translated code calls the run-time system. */
enum pad {
    PAD_LOOKUP_UNTRACED, /* an indirect branch found no translation */
    PAD_LOOKUP_TRACED,
    PAD_LOOKUP_FAR,      /* nor did a direct one, from traced code into another mapping */
    PAD_DIRECT_UNTRACED, /* a direct branch is not linked yet */
    PAD_DIRECT_TRACED,
    PAD_SYSCALL,
};
#define PAD_COUNT 6
/* Each of the first pads has a table of the targets that no longer need it. */
#define TABLE_COUNT 3

/* The first bytes of the agent's code. */
struct agent_header {
    uint64_t entry; /* takes a struct agent_boot */
    uint64_t pads[PAD_COUNT];
    uint64_t region_keys;
    uint64_t syscall_filter; /* a byte for each 16-bit number: not 0 if it goes to PAD_SYSCALL */
};

enum agent_flag {
    AGENT_FORKS = 1,      /* serve as a fork server, instead of running the input itself */
    AGENT_GATED = 2,      /* a run waits for the host to attach to it */
    AGENT_TRANSLATES = 4, /* the soft tracer */
    AGENT_MID_RUN = 8,    /* the process is one that called exec during a run */
    AGENT_WATCHED = 16,   /* a native run that is not restored asks the supervisor to watch it */
    AGENT_SETS_UP = 32,   /* the start point lies after a server's or a function's whole set-up */
    AGENT_TAKES_THREADS = 64, /* it may lie after the making of threads: see core/helpers.h */
};

/* The host's files in memory. The agent opens them as /proc/SUPERVISOR/fd/N. */
enum agent_file {
    FILE_CHANNEL,
    FILE_CACHE,
    FILE_SLOTS
};
#define FILE_COUNT 3
#define AGENT_PATH_SIZE 40

/* Left on the target's stack by the host. */
struct agent_boot {
    uint64_t regs[REG_COUNT], rflags, pc; /* where the program goes on */
    uint64_t program_entry;               /* or the place that --start-at names */
    int64_t start_from_entry;
    uint64_t vdso;
    uint64_t slot_tier; /* see slot_size */
    uint32_t flags, slot;
    int32_t host_pid, code_fd;
    char paths[FILE_COUNT][AGENT_PATH_SIZE];
};

/* What the host wants next of the waiting agent. */
enum agent_order {
    ORDER_RUN,      /* one run, in a process that then ends */
    ORDER_SNAPSHOT, /* a run in a child that restores itself and waits for more */
    ORDER_ADVANCE,  /* no run: go on to just before the input is first touched, and wait there */
};

struct file_id {
    uint64_t device, inode;
};

/* No process that sees an input has this page mapped. */
struct agent_control {
    _Atomic uint32_t ready;  /* the agent waits for orders */
    _Atomic uint32_t orders; /* the host adds one after setting `order` */
    _Atomic uint32_t order;
    _Atomic int32_t run_pid;    /* written by the kernel before the fork server's child runs */
    _Atomic int32_t failure;    /* an errno from the agent's start or from fork */
    struct file_id input[2];    /* for ORDER_ADVANCE: the file and its folder */
    int64_t stopped_at;         /* its answer: the number of the system call, or -1 */
    _Atomic uint32_t n_helpers; /* the start-up's threads that have not ended */
    _Atomic uint32_t had_helpers;
};

/* Sent by the host to a snapshot's process whose run has come to rest: SIGSYS, or SIGTRAP. */
#define REST_SIGNAL_NATIVE 31
#define REST_SIGNAL_SOFT 5

/*
 * Queued by the host, with one of these values, for each process of a run that has come to rest:
 * SIGURG, which does nothing by default. The heap guard then checks its blocks as at an exit, and
 * either exits with 0 or sleeps until the process is killed.
 */
#define CHECK_SIGNAL 23
#define CHECK_AND_EXIT 0x70746578
#define CHECK_AND_SLEEP 0x7074736c

#define SLOT_COUNT 1024

/* Why a process gave up on restoring itself. Lower numbers are those of system calls. */
enum abandon_reason {
    ABANDON_KERNEL = 0x1000, /* Linux lacks or refuses something that snapshots need */
    ABANDON_TOO_LARGE,       /* more mappings, descriptors or written pages than we track */
    ABANDON_DEAF,            /* it did not answer the signal at its rest */
    ABANDON_HELPERS,         /* it may need a thread that the start-up has left */
};

/* The target can scribble on this page. So news carries a seal, and the host clears it each run. */
struct agent_run {
    _Atomic uint32_t doorbell; /* whoever has news for the host adds one and wakes it */
    _Atomic uint32_t at_gate, gate_open;
    _Atomic uint32_t polling_cpu; /* plus one: where the host is awake, and soon answers */
    _Atomic int32_t wants_watch;  /* the id of a process that waits to be watched */
    _Atomic uint32_t watched;     /* the supervisor has answered */
    _Atomic uint32_t parked;      /* sealed exit code: restored, and waiting at the gate */
    _Atomic uint32_t abandoned;   /* sealed enum abandon_reason */
    _Atomic uint32_t unfinished;  /* sealed: it ended there, and a fork must do the run */
    _Atomic uint32_t no_thread;   /* sealed errno: it ended, as a sleeper could not be started */
    _Atomic uint32_t crash;       /* sealed signal: of a child, or one that was caught */
    _Atomic uint32_t loaded_code; /* sealed: a library was mapped after the entry point */
    _Atomic uint32_t is_at_rest;  /* sealed, from the host: the signal that follows is its own */
    _Atomic uint32_t last_trace_size;       /* from the host: a guess at this run's */
    _Atomic uint32_t slots_used;            /* no slot from this one up was ever taken */
    _Atomic uint8_t slot_taken[SLOT_COUNT]; /* slot 0 is the first thread's without asking */
};

/* A thread at the moment of its failure: enough to tell where it was without another run. */
struct fault {
    _Atomic uint32_t signal; /* sealed, once the rest is written */
    uint32_t stack_size;
    uint64_t pc, sp;
    uint64_t address;                     /* that the kernel names for a fault; otherwise 0 */
    uint8_t code[16];                     /* at `pc`, as far as that can be read */
    uint8_t stack[AGENT_FAULT_SIZE - 48]; /* from `sp` up */
};

#define SEAL 0xb5e3a000U
#define SEALED_BITS 0x1fffU

static inline uint32_t seal(uint32_t value)
{
    return SEAL | (value & SEALED_BITS);
}

/* Returns -1 if the word holds no news. */
static inline int unseal(uint32_t word)
{
    return (word & ~SEALED_BITS) == SEAL ? (int)(word & SEALED_BITS) : -1;
}

#endif
#endif

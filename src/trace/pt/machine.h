/* The facts that decide whether Intel PT can be used, and what to tell a user when it cannot. */
#ifndef TRACE_PT_MACHINE_H
#define TRACE_PT_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pt_machine {
    char vendor[13], brand[49];
    uint16_t family;
    uint8_t model, stepping;
    bool cpu_has_pt, virtual_machine, hybrid;
    bool container, seccomp;
    int paranoid;           /* kernel.perf_event_paranoid; 2 if it cannot be read */
    uint64_t memlock_bytes; /* RLIMIT_MEMLOCK */
};

void machine_inspect(struct pt_machine *machine);
bool machine_is_intel(const struct pt_machine *machine);

/* Each sets a one-line cause and a remedy, and returns -1. `code` is an errno. */
int machine_explain_no_pmu(const struct pt_machine *machine, struct error *err);
int machine_explain_open(const struct pt_machine *machine, int code, struct error *err);
int machine_explain_map(const struct pt_machine *machine, int code, struct error *err);
int machine_explain_silence(bool vmx, struct error *err);

#endif

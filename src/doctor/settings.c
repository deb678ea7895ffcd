#include "doctor/settings.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include "base/file.h"
#include "target/sandbox/sandbox.h"
#include "trace/pt/machine.h"
#include "trace/pt/pt.h"

/* The tracer empties its buffer every 10 ms, and dense code writes some hundred MB a second. */
#define AMPLE_BUFFER (8 << 20)

char *settings_read(const char *format, ...)
{
    char path[PATH_MAX];
    struct bytes text;
    struct error ignored;
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    if (file_read(path, 1 << 16, &text, &ignored))
        return NULL;
    text.data[strcspn((char *)text.data, "\n")] = '\0';
    return (char *)text.data;
}

static void check_cpu(struct diagnosis *diagnosis, const struct pt_machine *machine)
{
    diagnosis_add(diagnosis, GRADE_OK, "CPU", "%s (family %u, model %u, stepping %u)%s%s",
                  machine->brand + strspn(machine->brand, " "), machine->family, machine->model,
                  machine->stepping, machine->virtual_machine ? ", in a virtual machine" : "",
                  machine->container ? ", in a container" : "");
}

static void check_buffer(struct diagnosis *diagnosis, const struct pt_machine *machine, size_t size)
{
    if (size >= AMPLE_BUFFER) {
        diagnosis_add(diagnosis, GRADE_OK, "locked memory",
                      "the trace buffer can grow to %d MiB or more", AMPLE_BUFFER >> 20);
        return;
    }
    struct remark *remark = diagnosis_add(
        diagnosis, GRADE_NOTE, "locked memory",
        "the trace buffer can grow to %zu KiB only, so long runs may be truncated", size >> 10);
    error_write_remedy(&remark->text,
                       "raise `ulimit -l` from %" PRIu64
                       " to 65536 (in Docker, `--ulimit memlock=-1`)",
                       machine->memlock_bytes >> 10);
}

bool settings_check_pt(struct diagnosis *diagnosis)
{
    struct pt_machine machine;
    struct pt_abilities pt;
    struct error err;

    machine_inspect(&machine);
    check_cpu(diagnosis, &machine);
    if (pt_probe(AMPLE_BUFFER, &pt, &err)) {
        diagnosis_add_error(diagnosis, GRADE_NO, "Intel PT", &err);
        return false;
    }
    diagnosis_add(diagnosis, GRADE_OK, "Intel PT", "it writes packets on CPU %d", pt.cpu);
    if (pt.n_filters && pt.filters_by_file)
        diagnosis_add(diagnosis, GRADE_NOTE, "filters",
                      "%u, which this kernel takes only by file: with more modules than that, or "
                      "after exec or dlopen, libc is traced too",
                      pt.n_filters);
    else if (pt.n_filters)
        diagnosis_add(diagnosis, GRADE_OK, "filters", "%u address range%s", pt.n_filters,
                      pt.n_filters == 1 ? "" : "s");
    else
        diagnosis_add(diagnosis, GRADE_NOTE, "filters",
                      "no address ranges: libc is traced and decoded too, which costs speed");
    check_buffer(diagnosis, &machine, pt.buffer_size);
    if (machine.hybrid) {
        struct remark *remark = diagnosis_add(diagnosis, GRADE_NOTE, "hybrid CPU",
                                              "its kinds of core may differ in what PT can do");
        error_write_remedy(&remark->text, "`ptortoise doctor --selftest` tries every core");
    }
    return true;
}

static void check_ptrace(struct diagnosis *diagnosis, const char *root)
{
    char *text = settings_read("%s/proc/sys/kernel/yama/ptrace_scope", root);
    long scope = text ? strtol(text, NULL, 10) : 0;

    free(text);
    if (scope <= 1) {
        diagnosis_add(diagnosis, GRADE_OK, "ptrace", "Yama lets a process trace its own children");
        return;
    }
    struct remark *remark =
        diagnosis_add(diagnosis, scope == 2 ? GRADE_NOTE : GRADE_NO, "ptrace",
                      "kernel.yama.ptrace_scope is %ld, so %s can start a target", scope,
                      scope == 2 ? "only root" : "nobody");
    error_write_remedy(&remark->text, "%s",
                       scope == 2 ? "run `sudo sysctl kernel.yama.ptrace_scope=1`"
                                  : "set it to 1 in /etc/sysctl.d and reboot; 3 cannot be undone");
}

/* A target's core limit is one byte, the value at which Linux starts no helper either. */
static void check_core_pattern(struct diagnosis *diagnosis, const char *root)
{
    char *pattern = settings_read("%s/proc/sys/kernel/core_pattern", root);
    struct rlimit limit = {0};

    getrlimit(RLIMIT_CORE, &limit);
    if (pattern && (pattern[0] == '@' || (pattern[0] == '|' && limit.rlim_max == 0))) {
        pattern[strcspn(pattern, " ")] = '\0';
        struct remark *remark = diagnosis_add(
            diagnosis, GRADE_NOTE, "core_pattern",
            "crashes go to %s, which is slow and can make them look like hangs", pattern + 1);
        error_write_remedy(&remark->text, "run `sudo sysctl kernel.core_pattern=core`%s",
                           pattern[0] == '|' ? ", or raise `ulimit -H -c` above 0" : "");
    } else {
        diagnosis_add(diagnosis, GRADE_OK, "core_pattern", "a target's crash writes no core file%s",
                      pattern && pattern[0] == '|' ? " and starts no helper" : "");
    }
    free(pattern);
}

static void check_governor(struct diagnosis *diagnosis, const char *root)
{
    char *governor = settings_read("%s/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", root,
                                   sched_getcpu());

    if (!governor) {
        diagnosis_add(diagnosis, GRADE_OK, "governor", "Linux does not set this CPU's frequency");
    } else if (strcmp(governor, "performance") == 0) {
        diagnosis_add(diagnosis, GRADE_OK, "governor", "performance");
    } else {
        struct remark *remark =
            diagnosis_add(diagnosis, GRADE_NOTE, "governor",
                          "%s may keep the CPU slow while it runs short-lived processes", governor);
        error_write_remedy(&remark->text, "run `echo performance | sudo tee "
                                          "/sys/devices/system/cpu/cpu*/cpufreq/scaling_governor`");
    }
    free(governor);
}

/* The flag is this process's own, and counts only at exec. */
static void check_addresses(struct diagnosis *diagnosis)
{
    unsigned long before = (unsigned long)personality(0xffffffff);

    if (personality(before | ADDR_NO_RANDOMIZE) >= 0) {
        personality(before);
        diagnosis_add(diagnosis, GRADE_OK, "addresses", "a target can run without randomisation");
        return;
    }
    struct remark *remark =
        diagnosis_add(diagnosis, GRADE_NOTE, "addresses",
                      "randomisation cannot be turned off, which slows --exec spawn and exec");
    error_write_remedy(&remark->text, "allow personality() in the container's seccomp profile");
}

static void check_sandbox(struct diagnosis *diagnosis)
{
    const struct target anywhere = {0};
    struct sandbox *sandbox = NULL;
    struct error err;

    if (sandbox_open(&anywhere, &sandbox, &err)) {
        diagnosis_add_error(diagnosis, GRADE_NO, "sandbox", &err);
    } else if (sandbox_gaps(sandbox)[0]) {
        struct remark *remark =
            diagnosis_add(diagnosis, GRADE_NOTE, "sandbox", "%s", sandbox_gaps(sandbox));
        error_write_remedy(
            &remark->text,
            "allow user namespaces, or fuzz in a container that holds nothing of value");
    } else {
        diagnosis_add(diagnosis, GRADE_OK, "sandbox",
                      "a target can change no file, signal no other process and reach no network");
    }
    sandbox_close(sandbox);
}

void settings_check_others(struct diagnosis *diagnosis, const char *root)
{
    check_ptrace(diagnosis, root);
    check_core_pattern(diagnosis, root);
    check_governor(diagnosis, root);
    check_addresses(diagnosis);
    check_sandbox(diagnosis);
}

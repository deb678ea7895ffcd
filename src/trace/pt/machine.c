#include "trace/pt/machine.h"

#include <cpuid.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

#define CPUID_1_ECX_HYPERVISOR (1U << 31)
#define CPUID_7_EBX_PT (1U << 25)
#define CPUID_7_EDX_HYBRID (1U << 15)
#define CPUID_BRAND_LEAF 0x80000002U

static void inspect_cpu(struct pt_machine *machine)
{
    unsigned a = 0, b = 0, c = 0, d = 0, brand[3][4] = {{0}};

    __get_cpuid(0, &a, &b, &c, &d);
    memcpy(machine->vendor, (unsigned[]){b, d, c}, 12);

    __get_cpuid(1, &a, &b, &c, &d);
    unsigned family = a >> 8 & 15;
    machine->family = (uint16_t)(family + (family == 15 ? a >> 20 & 255 : 0));
    machine->model = (uint8_t)((a >> 4 & 15) | (family == 6 || family == 15 ? a >> 12 & 0xf0 : 0));
    machine->stepping = a & 15;
    machine->virtual_machine = c & CPUID_1_ECX_HYPERVISOR;

    if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
        machine->cpu_has_pt = b & CPUID_7_EBX_PT;
        machine->hybrid = d & CPUID_7_EDX_HYBRID;
    }
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(CPUID_BRAND_LEAF + i, &brand[i][0], &brand[i][1], &brand[i][2], &brand[i][3]);
    memcpy(machine->brand, brand, sizeof(brand));
}

void machine_inspect(struct pt_machine *machine)
{
    struct bytes text;
    struct error ignored;
    struct rlimit limit;

    *machine = (struct pt_machine){.paranoid = 2};
    inspect_cpu(machine);
    machine->container = access("/.dockerenv", F_OK) == 0 ||
                         access("/run/.containerenv", F_OK) == 0 ||
                         access("/run/systemd/container", F_OK) == 0;
    machine->seccomp = prctl(PR_GET_SECCOMP) > 0;
    if (file_read("/proc/sys/kernel/perf_event_paranoid", 64, &text, &ignored) == 0) {
        machine->paranoid = (int)strtol((char *)text.data, NULL, 10);
        free(text.data);
    }
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        machine->memlock_bytes = limit.rlim_cur;
}

bool machine_is_intel(const struct pt_machine *machine)
{
    return strcmp(machine->vendor, "GenuineIntel") == 0;
}

int machine_explain_no_pmu(const struct pt_machine *machine, struct error *err)
{
    if (!machine_is_intel(machine)) {
        error_set(err, "this CPU is not Intel's (%s), so it has no Intel PT", machine->vendor);
        return error_remedy(err, "Intel PT needs an Intel CPU, Broadwell or later, on bare metal");
    }
    if (!machine->cpu_has_pt && machine->virtual_machine) {
        error_set(err, "this is a virtual machine, and its hypervisor does not pass Intel PT on");
        return error_remedy(err, "run on the host itself, or rent a bare-metal instance");
    }
    if (!machine->cpu_has_pt) {
        error_set(err, "this Intel CPU (family %u, model %u) has no Intel PT", machine->family,
                  machine->model);
        return error_remedy(err, "Intel PT needs Broadwell or later; if this CPU is, look for "
                                 "\"Processor Trace\" in the firmware's settings");
    }
    error_set(err, "the CPU has Intel PT, but the kernel shows no intel_pt device in /sys");
    if (machine->container)
        return error_remedy(err, "let the container see the host's /sys/bus/event_source");
    return error_remedy(err, "boot a kernel with CONFIG_PERF_EVENTS and CONFIG_CPU_SUP_INTEL, as "
                             "Debian's;\n`dmesg | grep -i 'intel_pt\\|pt:'` shows whether the "
                             "firmware was using PT at boot");
}

int machine_explain_open(const struct pt_machine *machine, int code, struct error *err)
{
    if (code == EACCES && machine->paranoid > 2) {
        error_set(err, "kernel.perf_event_paranoid is %d, which keeps Intel PT from plain users",
                  machine->paranoid);
        return error_remedy(err,
                            "run `sudo sysctl kernel.perf_event_paranoid=2`%s;\nusers can "
                            "then trace their own processes and no others",
                            machine->container ? " on the host" : "");
    }
    if ((code == EPERM || code == ENOSYS) && (machine->seccomp || machine->container)) {
        error_set(err, "a container or a seccomp filter forbids perf_event_open");
        return error_remedy(err, "start the container with `--cap-add PERFMON`, or allow "
                                 "perf_event_open in its seccomp profile");
    }
    if (code == EBUSY) {
        error_set(err, "Intel PT is busy: another program is using it, or LBR or BTS");
        return error_remedy(err, "stop that program; the usual ones are `perf record -a`, "
                                 "`perf record -b`, VTune and gdb's `record btrace`");
    }
    errno = code;
    error_errno(err, "the kernel refuses to open an Intel PT event");
    if (code == EMFILE)
        return error_remedy(err, "raise `ulimit -n`");
    if (code == EACCES || code == EPERM)
        return error_remedy(err, "the target must be your own process and not set-uid, and SELinux "
                                 "or AppArmor must allow perf_event");
    return error_remedy(err,
                        "please report this, with the file from `ptortoise doctor --selftest`");
}

int machine_explain_map(const struct pt_machine *machine, int code, struct error *err)
{
    if (code != EPERM) {
        errno = code;
        error_errno(err, "cannot map a buffer for Intel PT");
        return error_remedy(err, "free some memory, or run fewer fuzzers");
    }
    error_set(err,
              "no locked memory is left for an Intel PT buffer (`ulimit -l` is %" PRIu64 " KiB)",
              machine->memlock_bytes >> 10);
    return error_remedy(err, "raise `ulimit -l` (in Docker, `--ulimit memlock=-1`), or run\n"
                             "`sudo sysctl kernel.perf_event_mlock_kb=65536`");
}

int machine_explain_silence(bool vmx, struct error *err)
{
    if (vmx) {
        error_set(err, "this CPU cannot use Intel PT while VMX is on for virtual machines");
        return error_remedy(err,
                            "stop the virtual machines, then run `sudo modprobe -r kvm_intel`");
    }
    error_set(err, "Intel PT opens here, but a trial produced no packets");
    return error_remedy(err,
                        "please report this, with the file from `ptortoise doctor --selftest`");
}

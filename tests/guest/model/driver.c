/* The kernel's own pt.c, unedited, with its MSR and CPUID accesses sent to the model. */
#include <linux/cpu.h>
#include <linux/device.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#include <asm/cpu_device_id.h>
#include <asm/insn.h>
#include <asm/intel_pt.h>
#include <asm/io.h>

#include "model.h"

#undef rdmsrl
#undef wrmsrl
#undef boot_cpu_has
#undef arch_initcall
#undef EXPORT_SYMBOL_GPL
#undef pr_fmt
#define rdmsrl(number, value) ((value) = unit_read_msr(number))
#define wrmsrl(number, value) unit_write_msr(number, value)
#define rdmsrl_safe_on_cpu(cpu, number, value) (*(value) = 0)
#define cpuid_count(leaf, subleaf, a, b, c, d) unit_cpuid(subleaf, a, b, c, d)
#define boot_cpu_has(feature) ((feature) == X86_FEATURE_INTEL_PT)
#define arch_initcall(function)
#define EXPORT_SYMBOL_GPL(symbol)

/* Modules cannot call these, so exclusion against LBR and BTS and AUX sampling are left out. */
#define x86_add_exclusive(what) ({ 0; })
#define x86_del_exclusive(what) ((void)0)
#define perf_output_copy_aux(aux, handle, from, to) ((void)(from), -EINVAL)
#define perf_event_itrace_started(event) ((event)->attach_state |= PERF_ATTACH_ITRACE)

void intel_pt_interrupt(void);
#include "intel/pt.c" /* NOLINT(bugprone-suspicious-include) */

static int validate_filters(struct list_head *filters)
{
    struct perf_addr_filter *filter = NULL;

    list_for_each_entry(filter, filters, entry)
    {
        if (knobs.no_address_filters && !filter->path.dentry)
            return -EINVAL;
    }
    return pt_event_addr_filters_validate(filters);
}

int driver_start(void)
{
    /* So that an open event keeps the module loaded. */
    pt_pmu.pmu.module = THIS_MODULE;
    int error = pt_init();

    pt_pmu.pmu.addr_filters_validate = validate_filters;
    return error;
}

void driver_stop(void)
{
    perf_pmu_unregister(&pt_pmu.pmu);
}

void driver_interrupt(void)
{
    intel_pt_interrupt();
}

static void set_vmx_here(void *on)
{
    intel_pt_handle_vmx(*(bool *)on);
}

void driver_set_vmx(bool on)
{
    on_each_cpu(set_vmx_here, &on, true);
}

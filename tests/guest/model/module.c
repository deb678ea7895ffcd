#include <linux/module.h>

#include <asm/cpufeature.h>

#include "model.h"

/* As a Skylake. */
struct knobs knobs = {.ranges = 2, .psb_periods = 0x3f, .multiple_entries = true};

#define KNOB(name, type, access, description)                                                      \
    module_param_named(name, knobs.name, type, access);                                            \
    MODULE_PARM_DESC(name, description)

KNOB(ranges, uint, 0444, "address filter ranges, 0 to 4");
KNOB(psb_periods, uint, 0444, "bitmap of PSB periods; 0 fixes the period at 2 KiB");
KNOB(multiple_entries, bool, 0444, "whether a ToPA table may hold several output regions");
KNOB(psb_on_enable, bool, 0644, "write a PSB+ whenever TraceEn is set, which the SDM allows");
KNOB(silent, bool, 0644, "write nothing at all");
KNOB(padding, uint, 0644, "PAD bytes before each packet with an address, to fill buffers quickly");
KNOB(interrupt_every, uint, 0644, "add an interrupt after every so many instructions");
KNOB(flip_every, uint, 0644, "report every so many conditional branches wrongly");
KNOB(flip_only_reruns, bool, 0644, "...but only in a task that has come back to where it started");
KNOB(no_address_filters, bool, 0644, "take filters only by file, as Linux 5.15 does from users");
KNOB(overflow_every, uint, 0644, "overflow after every so many branches...");
KNOB(overflows, uint, 0644, "...this many more times");

static int set_vmx(const char *text, const struct kernel_param *parameter)
{
    bool on = false;
    int error = kstrtobool(text, &on);

    (void)parameter;
    if (!error)
        driver_set_vmx(on);
    return error;
}

static const struct kernel_param_ops vmx_ops = {.set = set_vmx};
module_param_cb(vmx, &vmx_ops, NULL, 0200);
MODULE_PARM_DESC(vmx, "tell the driver that VMX is on, as KVM does");

static int __init model_init(void)
{
    if (!boot_cpu_has(X86_FEATURE_HYPERVISOR) || boot_cpu_has(X86_FEATURE_INTEL_PT))
        return -ENODEV;
    if (knobs.ranges > MAX_RANGES)
        return -EINVAL;

    int error = stepping_start();
    if (error)
        return error;
    error = driver_start();
    if (error)
        stepping_stop();
    return error;
}

static void __exit model_exit(void)
{
    driver_stop();
    stepping_stop();
}

module_init(model_init);
module_exit(model_exit);
MODULE_DESCRIPTION("A model of Intel PT under the kernel's own driver, for a test guest");
MODULE_LICENSE("Dual MIT/GPL");

#include "decoder/machine.h"

/* The value of an ADDRn_CFG field of IA32_RTIT_CTL that makes range n a filter. */
#define ADDRN_CFG_FILTER UINT64_C(1)

static void set_filters(struct machine *machine, const struct decoder_config *config)
{
    struct pt_conf_addr_filter *filter = &machine->libipt.addr_filter;
    uint64_t *const bounds[DECODER_MAX_FILTERS][2] = {
        {&filter->addr0_a, &filter->addr0_b},
        {&filter->addr1_a, &filter->addr1_b},
        {&filter->addr2_a, &filter->addr2_b},
        {&filter->addr3_a, &filter->addr3_b},
    };

    if (config->n_filters > DECODER_MAX_FILTERS)
        return;
    for (size_t i = 0; i < config->n_filters; i++) {
        struct address_range range = config->filters[i];
        if (range.start >= range.end)
            continue;
        size_t n = machine->n_filters++;
        machine->filters[n] = range;
        *bounds[n][0] = range.start;
        *bounds[n][1] = range.end - 1;
        filter->config.addr_cfg |= ADDRN_CFG_FILTER << 4 * n;
    }
}

void machine_init(struct machine *machine, const struct decoder_config *config)
{
    struct pt_config *libipt = &machine->libipt;

    *machine = (struct machine){0};
    pt_config_init(libipt);
    libipt->cpu =
        (struct pt_cpu){pcv_intel, config->cpu_family, config->cpu_model, config->cpu_stepping};
    /* It fails for a CPU that it does not know, and then sets no errata. */
    (void)pt_cpu_errata(&libipt->errata, &libipt->cpu);
    /*
     * These workarounds act only on packets that would otherwise be an error: a FUP in a PSB+ just
     * before tracing starts, a direct branch out of the filters whose TIP.PGD has no IP, and a
     * TIP.PGD straight after an OVF. So they also serve CPUs that are newer than this libipt.
     */
    libipt->errata.bdm70 = 1;
    libipt->errata.skl014 = 1;
    libipt->errata.apl11 = 1;
    set_filters(machine, config);
}

bool machine_filters_out(const struct machine *machine, uint64_t ip)
{
    for (size_t i = 0; i < machine->n_filters; i++)
        if (machine->filters[i].start <= ip && ip < machine->filters[i].end)
            return false;
    return machine->n_filters > 0;
}

bool machine_may_exit(const struct machine *machine, uint64_t taken, uint64_t not_taken)
{
    return machine->n_filters == 0 || machine_filters_out(machine, taken) ||
           machine_filters_out(machine, not_taken);
}

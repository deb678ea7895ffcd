#include "base/affinity.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define TURN_ATTEMPTS 200
#define TURN_PAUSE_US 10000

int affinity_pin(int cpu, struct error *err)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof(one), &one) == 0)
        return 0;
    error_errno(err, "cannot run on CPU %d", cpu);
    return error_remedy(err, "`lscpu -e` lists the CPUs; without -b, a free one is chosen");
}

/* Each CPU has kernel threads pinned to it. They, and zombies, have no memory. */
static bool has_memory(pid_t pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/statm", (int)pid);
    FILE *statm = fopen(path, "re");
    if (!statm)
        return false;
    int first = fgetc(statm);
    fclose(statm);
    return first != '0' && first != EOF;
}

static void find_taken(cpu_set_t *taken)
{
    DIR *processes = opendir("/proc");

    CPU_ZERO(taken);
    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        uint64_t pid;
        cpu_set_t cpus;
        if (text_to_u64(entry->d_name, &pid) &&
            sched_getaffinity((pid_t)pid, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) == 1 &&
            has_memory((pid_t)pid))
            CPU_OR(taken, taken, &cpus);
    }
    closedir(processes);
}

/*
 * Campaigns that start together would all see the same core free, so they take turns, by a lock
 * on a folder that every user can open. Closing the descriptor ends the turn.
 */
static int wait_for_turn(void)
{
    int fd = open("/sys/devices/system/cpu", O_RDONLY | O_CLOEXEC);

    for (int i = 0; fd >= 0 && i < TURN_ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) != 0; i++)
        usleep(TURN_PAUSE_US);
    return fd;
}

/* A file such as "0-3,8". One that is missing is an empty list. Frees `path`. */
static cpu_set_t read_cpu_list(char *path)
{
    struct bytes text = {0};
    struct error ignored;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    file_read(path, 1 << 16, &text, &ignored);
    for (char *at = (char *)text.data; at && *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long cpu = strtoul(at, &at, 10),
                      last = *at == '-' ? strtoul(at + 1, &at, 10) : cpu;
        for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    free(text.data);
    free(path);
    return cpus;
}

int affinity_choose(const char *devices, const cpu_set_t *allowed, const cpu_set_t *taken)
{
    cpu_set_t efficient = read_cpu_list(mem_printf("%s/cpu_atom/cpus", devices));
    int chosen = -1, least_cost = INT_MAX;

    for (int cpu = 0; cpu < CPU_SETSIZE && least_cost > 0; cpu++) {
        if (!CPU_ISSET(cpu, allowed) || CPU_ISSET(cpu, taken))
            continue;
        cpu_set_t rivals = read_cpu_list(
            mem_printf("%s/system/cpu/cpu%d/topology/thread_siblings_list", devices, cpu));
        CPU_AND(&rivals, &rivals, taken);
        /* A second thread adds less than an efficiency core does, and slows the first down. */
        int cost = 2 * CPU_COUNT(&rivals) + (CPU_ISSET(cpu, &efficient) != 0);
        if (cost < least_cost) {
            chosen = cpu;
            least_cost = cost;
        }
    }
    return chosen;
}

int affinity_pin_free(void)
{
    cpu_set_t allowed, taken;
    struct error ignored;
    int chosen = -1;

    if (sched_getaffinity(0, sizeof(allowed), &allowed))
        return -1;
    if (CPU_COUNT(&allowed) == 1)
        return sched_getcpu();
    int turn = wait_for_turn();
    find_taken(&taken);
    while ((chosen = affinity_choose("/sys/devices", &allowed, &taken)) >= 0 &&
           affinity_pin(chosen, &ignored))
        CPU_CLR(chosen, &allowed);
    if (turn >= 0)
        close(turn);
    return chosen;
}

#include "base/affinity.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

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
    /* From the lowest: on a hybrid CPU those are the fast cores. */
    for (int cpu = 0; cpu < CPU_SETSIZE && chosen < 0; cpu++)
        if (CPU_ISSET(cpu, &allowed) && !CPU_ISSET(cpu, &taken) && affinity_pin(cpu, &ignored) == 0)
            chosen = cpu;
    if (turn >= 0)
        close(turn);
    return chosen;
}

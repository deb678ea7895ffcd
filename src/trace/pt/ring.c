#include "trace/pt/ring.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define LEAST_PACKETS (64 << 10)
#define LEAST_RECORDS (16 << 10)
/* The CPU can stop only between chunks, so few large ones would waste much of the ring. */
#define CHUNKS 16
#define LONGEST_RECORD (PATH_MAX + 128)

/* Read-write, both of them: a read-only ring is overwritten without a word when it is full. */
static void *map_shared(int fd, size_t size, size_t offset)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    return start == MAP_FAILED ? NULL : start;
}

static bool map_rings(struct ring *ring)
{
    size_t aux_offset = PAGE + ring->sizes.records;

    ring->control = map_shared(ring->fd, aux_offset, 0);
    if (!ring->control)
        return false;
    ring->control->aux_offset = aux_offset;
    ring->control->aux_size = ring->sizes.packets;
    ring->aux = map_shared(ring->fd, ring->sizes.packets, aux_offset);
    return ring->aux;
}

static bool shrink(struct ring_sizes *sizes)
{
    if (sizes->packets > LEAST_PACKETS && sizes->packets >= sizes->records)
        sizes->packets /= 2;
    else if (sizes->records > LEAST_RECORDS)
        sizes->records /= 2;
    else
        return false;
    return true;
}

struct holder_order {
    const struct pt_host *host;
    size_t watermark;
    int fd, code;
};

static void *open_holder(void *holder_order)
{
    struct holder_order *order = holder_order;

    order->fd = pmu_open_holder(&order->host->pmu, order->host->cpu, order->watermark);
    order->code = errno;
    return NULL;
}

/* A thread can hold one PT event for each CPU, but an event outlives the thread that it is on. */
static bool open_holder_elsewhere(struct holder_order *order)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, open_holder, order) == 0 &&
           pthread_join(thread, NULL) == 0;
}

int ring_open(struct ring *ring, const struct pt_host *host, struct ring_sizes wanted,
              struct error *err)
{
    for (;;) {
        struct holder_order order = {.host = host, .watermark = wanted.packets / CHUNKS};

        open_holder(&order);
        bool is_second = order.fd < 0 && order.code == EBUSY && open_holder_elsewhere(&order);
        if (order.fd < 0)
            return machine_explain_open(&host->machine, order.code, err);
        *ring =
            (struct ring){.host = host, .fd = order.fd, .is_second = is_second, .sizes = wanted};
        if (map_rings(ring))
            return 0;

        int code = errno;
        ring_close(ring);
        if ((code != EPERM && code != ENOMEM) || !shrink(&wanted))
            return machine_explain_map(&host->machine, code, err);
    }
}

void ring_close(struct ring *ring)
{
    if (ring->aux)
        munmap(ring->aux, ring->sizes.packets);
    if (ring->control)
        munmap(ring->control, PAGE + ring->sizes.records);
    if (ring->sizes.packets)
        close(ring->fd);
    *ring = (struct ring){0};
}

void ring_restart(struct ring *ring, struct capture *capture)
{
    struct perf_event_mmap_page *control = ring->control;

    /* A head cannot be rewound, so the tails catch up instead. */
    capture->first_offset = __atomic_load_n(&control->aux_head, __ATOMIC_ACQUIRE);
    __atomic_store_n(&control->aux_tail, capture->first_offset, __ATOMIC_RELEASE);
    __atomic_store_n(&control->data_tail, __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE),
                     __ATOMIC_RELEASE);
    capture_clear(capture);
}

static void copy_out(uint8_t *to, const uint8_t *ring, size_t ring_size, uint64_t tail, size_t size)
{
    size_t start = tail & (ring_size - 1), before_wrap = MIN(size, ring_size - start);

    memcpy(to, ring + start, before_wrap);
    memcpy(to + before_wrap, ring, size - before_wrap);
}

void ring_drain(struct ring *ring, struct capture *capture)
{
    struct perf_event_mmap_page *control = ring->control;
    uint64_t data_head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    uint64_t aux_head = __atomic_load_n(&control->aux_head, __ATOMIC_ACQUIRE);
    bool has_ended = capture->packets_full || capture->too_long;
    size_t records = data_head - control->data_tail;
    size_t packets = has_ended ? 0 : aux_head - control->aux_tail;

    /*
     * The kernel's own word on a loss is not enough. It reports lost records only with the next
     * one that fits, and says nothing when a task is scheduled in and finds no room for packets.
     */
    capture->records_full |= records > ring->sizes.records - LONGEST_RECORD;
    capture->packets_full |= packets > ring->sizes.packets / CHUNKS * (CHUNKS - 2);
    capture->too_long |= capture->packets.count + packets > CAPTURE_LIMIT ||
                         capture->records.count + records > CAPTURE_LIMIT;
    if (!capture->too_long) {
        array_reserve(&capture->records, capture->records.count + records);
        copy_out(capture->records.items + capture->records.count, (uint8_t *)control + PAGE,
                 ring->sizes.records, control->data_tail, records);
        capture->records.count += records;
        array_reserve(&capture->packets, capture->packets.count + packets);
        copy_out(capture->packets.items + capture->packets.count, ring->aux, ring->sizes.packets,
                 control->aux_tail, packets);
        capture->packets.count += packets;
    }
    __atomic_store_n(&control->data_tail, data_head, __ATOMIC_RELEASE);
    __atomic_store_n(&control->aux_tail, control->aux_tail + packets, __ATOMIC_RELEASE);
}

void capture_clear(struct capture *capture)
{
    capture->packets.count = capture->records.count = 0;
    capture->packets_full = capture->records_full = capture->too_long = false;
}

void capture_free(struct capture *capture)
{
    array_free(&capture->packets);
    array_free(&capture->records);
}

/* Memory that the host maps and that a target's processes can open through their parent. */
#ifndef TARGET_SHARED_FILE_H
#define TARGET_SHARED_FILE_H

#include <stdint.h>

#include "base/error.h"

/* Zeroed while closed. Pages cost nothing until they are touched. */
struct shared_file {
    uint8_t *bytes;
    uint64_t size;
    int fd;
};

int shared_file_create(struct shared_file *file, const char *name, uint64_t size,
                       struct error *err);
void shared_file_close(struct shared_file *file);

/* Zeroes whole pages and gives their memory back. */
void shared_file_discard(struct shared_file *file, uint64_t offset, uint64_t size);

/* Sleeps while a shared word has the value `seen`, for at most that long. */
void shared_word_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_us);
void shared_word_wake(_Atomic uint32_t *word);

#endif

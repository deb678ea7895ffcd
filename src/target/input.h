/* The file through which each input reaches the target, and the arguments that name it. */
#ifndef TARGET_INPUT_H
#define TARGET_INPUT_H

#include "agent/abi.h"
#include "base/file.h"
#include "target/sandbox/sandbox.h"

struct input {
    char **argv;        /* the target's, with the path for each @@ */
    char *path;         /* by the target's name for it; NULL if that reads standard input */
    const char *root;   /* the sandbox's */
    const char *folder; /* that holds nothing else, by the target's name for it; or NULL */
    int fd, folder_fd;
    off_t size;   /* of a file with a path, when it was last found intact */
    int stdin_fd; /* the target's standard input, or -1 for /dev/null */
    struct claim *claim;
};

/* What a target gets that has neither @@ nor -f. */
enum input_default {
    INPUT_ON_STDIN,
    INPUT_OUR_STDIN, /* it reads our standard input, and is given no input of ours */
    INPUT_NONE,      /* /dev/null */
    INPUT_IN_FILE,   /* a file all the same */
};

/* input_close is due even if this fails. */
int input_open(struct input *input, const struct target *target, const struct sandbox *sandbox,
               enum input_default otherwise, struct error *err);
void input_close(struct input *input);

/* Whether the last run has left the file as it was but for its content, and nothing beside it. */
bool input_is_intact(struct input *input);
/* Lets go of the file, so that the next write makes a new one. */
void input_drop(struct input *input);
int input_write(struct input *input, struct bytes data, struct error *err);

/* After a write: has the file's access time show the next read, which the second function tells. */
void input_mark_unread(const struct input *input);
bool input_was_read(const struct input *input);

/* The file that the target reads, and our scratch folder around it. */
void input_identify(const struct input *input, struct file_id ids[2]);

#endif

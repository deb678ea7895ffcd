#include "target/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/*
 * PATH.ptortoise-lock is locked, and holds the owner's process id. The user's file waits at
 * PATH.ptortoise-saved. After a kill both stay, and the next claim takes them over.
 */
struct claim {
    char *path, *lock_path, *saved_path;
    int lock; /* -1 if an earlier claim of this process holds it, which is then the last to go */
};

static void free_claim(struct claim *claim)
{
    file_close(claim->lock);
    free(claim->path);
    free(claim->lock_path);
    free(claim->saved_path);
    free(claim);
}

static int lock(struct claim *claim, struct error *err)
{
    pid_t self = getpid(), owner = 0;

    claim->lock = open(claim->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (claim->lock < 0) {
        error_errno(err, "cannot write beside %s", claim->path);
        return error_remedy(err, "give -f a file in a folder that you can write to");
    }
    bool was_left = read(claim->lock, &owner, sizeof(owner)) == sizeof(owner);
    if (flock(claim->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        close(claim->lock);
        claim->lock = -1;
        if (owner == self)
            return 0;
        error_set(err, "another ptortoise is writing its inputs to %s", claim->path);
        return error_remedy(err, "stop it first, or use @@; only with the sandbox's overlay does "
                                 "each have a file of its own there");
    }
    if ((!was_left && rename(claim->path, claim->saved_path) && errno != ENOENT) ||
        pwrite(claim->lock, &self, sizeof(self), 0) < 0)
        return error_errno(err, "cannot set %s aside", claim->path);
    return 0;
}

int claim_take(const char *path, struct claim **out, struct error *err)
{
    struct claim *claim = mem_alloc(1, sizeof(*claim));

    *claim = (struct claim){mem_strdup(path), mem_printf("%s.ptortoise-lock", path),
                            mem_printf("%s.ptortoise-saved", path), -1};
    if (lock(claim, err)) {
        free_claim(claim);
        return -1;
    }
    *out = claim;
    return 0;
}

void claim_release(struct claim *claim)
{
    if (!claim)
        return;
    if (claim->lock >= 0) {
        unlink(claim->path);
        rename(claim->saved_path, claim->path);
        unlink(claim->lock_path);
    }
    free_claim(claim);
}

#include "target/sandbox/landlock.h"

#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What is newer than Debian 12's headers, and the version of Landlock that brought it. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_UNIX_SOCKET (1ULL << 16)
#define SCOPE_ABSTRACT_SOCKETS 1
#define SCOPE_SIGNALS 2
#define VERSION_OF_REFER 2
#define VERSION_OF_TRUNCATE 3
#define VERSION_OF_SCOPES 6
#define VERSION_OF_UNIX_SOCKET 9

#define ACCESS_TO_FILES (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_UNIX_SOCKET)
/* From LANDLOCK_ACCESS_FS_REMOVE_DIR to LANDLOCK_ACCESS_FS_MAKE_SYM. */
#define ACCESS_TO_NAMES (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - LANDLOCK_ACCESS_FS_REMOVE_DIR)

struct landlock landlock_create(bool has_own_network)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const struct {
        uint64_t files, network, scopes;
    } handled = {
        .files = LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TO_NAMES |
                 (version >= VERSION_OF_REFER ? ACCESS_REFER : 0) |
                 (version >= VERSION_OF_TRUNCATE ? ACCESS_TRUNCATE : 0) |
                 (version >= VERSION_OF_UNIX_SOCKET ? ACCESS_UNIX_SOCKET : 0),
        .scopes = version >= VERSION_OF_SCOPES
                      ? SCOPE_SIGNALS | (has_own_network ? 0 : SCOPE_ABSTRACT_SOCKETS)
                      : 0,
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

    return (struct landlock){ruleset, handled.files, ruleset >= 0 && handled.scopes};
}

void landlock_allow(const struct landlock *landlock, int fd)
{
    struct landlock_path_beneath_attr rule = {landlock->handled, fd};
    struct stat st;

    if (landlock->ruleset < 0 || fstat(fd, &st))
        return;
    /* A socket in a folder of the user's may be the user's. The target's own always work. */
    rule.allowed_access &= S_ISDIR(st.st_mode) ? ~ACCESS_UNIX_SOCKET : ACCESS_TO_FILES;
    syscall(SYS_landlock_add_rule, landlock->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

int landlock_enforce(const struct landlock *landlock)
{
    return landlock->ruleset < 0 ? 0
                                 : (int)syscall(SYS_landlock_restrict_self, landlock->ruleset, 0);
}

/* Filters on system calls, for kernels whose Landlock or namespaces do not do the same. */
#ifndef TARGET_SANDBOX_SECCOMP_H
#define TARGET_SANDBOX_SECCOMP_H

#include <stdbool.h>

bool seccomp_is_available(void);

/* These bind the calling thread and its future children. They return 0, or -1 with errno. */

/* No sockets but local ones. */
int seccomp_deny_network(void);
/* Signals reach only this process and its descendants. A new thread of it looks at each. */
int seccomp_scope_signals(void);

#endif

/* Filters on system calls, for what the kernel's Landlock or namespaces do not do. */
#ifndef TARGET_SANDBOX_SECCOMP_H
#define TARGET_SANDBOX_SECCOMP_H

#include <stdbool.h>

bool seccomp_is_available(void);

/* These bind the calling thread and its future children. They return 0, or -1 with errno. */

/* No sockets but local ones. */
int seccomp_deny_network(void);
/* A process that asks to be closed to debuggers is told that it is, and stays open. */
int seccomp_keep_dumpable(void);
/* PTRACE_TRACEME, by whose failure a program knows of a debugger, succeeds and does nothing. */
int seccomp_hide_debugger(void);
/* Signals reach only this process and its descendants. A new thread of it looks at each. */
int seccomp_scope_signals(void);

#endif

/*
 * The signals of a native program whose system calls the agent traps. SIGSYS is the agent's then.
 * The supervisor does not watch such a process, so faults pass through the agent too, which reports
 * them and then runs the program's handler.
 */
#ifndef AGENT_CORE_NATIVE_SIGNALS_H
#define AGENT_CORE_NATIVE_SIGNALS_H

#include <signal.h>

#include "agent/core/context.h"

typedef void signal_handler(int signal, siginfo_t *info, ucontext_t *context);

/* `on_sigsys` runs with all signals blocked, so no handler of the program's sees our addresses. */
void native_signals_take(signal_handler *on_sigsys);
void native_signals_give_back(void);

/* The program's rt_sigaction, rt_sigprocmask and rt_sigreturn, made from inside `on_sigsys`. */
long native_signals_set_action(const uint64_t *regs);
long native_signals_set_mask(const uint64_t *regs, ucontext_t *context);
_Noreturn void native_signals_return(uint64_t rsp);

/* Reports a crash if the program is about to exit from inside the handler of a fault. */
void native_signals_check_exit(ucontext_t *context);

#endif

/*
 * What the descriptors of the start point share with every run: the lists of epoll instances, and
 * what waits in sockets, pipes and the like. A program that has not yet set any up has none.
 */
#ifndef AGENT_CORE_WAITABLES_H
#define AGENT_CORE_WAITABLES_H

/* Takes each descriptor that is open at the start point. */
void waitables_record(int fd);
/* Before a run: undoes what the last one did to them. */
void waitables_rewind(void);

#endif

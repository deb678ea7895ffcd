/* The registers that the agent's own code never touches. */
#ifndef AGENT_CORE_VECTORS_H
#define AGENT_CORE_VECTORS_H

#define VECTORS_SIZE 3072
#define VECTORS_ALIGNMENT 64

/* `area` has that size and alignment. */
void vectors_save(void *area);
void vectors_restore(const void *area);

#endif

/* Minimising a crash while the checksums and lengths in its input are kept right. */
#ifndef CLI_MENDING_H
#define CLI_MENDING_H

#include "triage/ticket.h"

/* Without a tracer it does without the mending. */
ticket_minimiser mending_minimise;

#endif

/* The agent, linked for AGENT_BASE. */
#ifndef AGENT_IMAGE_H
#define AGENT_IMAGE_H

#include "agent/abi.h"

extern const uint8_t agent_image[];
extern const uint64_t agent_image_size;

static inline const struct agent_header *agent_header(void)
{
    return (const struct agent_header *)agent_image;
}

#endif

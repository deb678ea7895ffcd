#include "target/channel.h"

#include <stdio.h>
#include <string.h>

#include "agent/image.h"

int channel_open(struct channel *channel, struct error *err)
{
    if (shared_file_create(&channel->code, "ptortoise-agent", AGENT_CODE_SIZE, err) ||
        shared_file_create(&channel->pages, "ptortoise-channel", 2 * AGENT_PAGE + AGENT_FAULT_SIZE,
                           err))
        return -1;
    memcpy(channel->code.bytes, agent_image, agent_image_size);
    channel->control = (struct agent_control *)channel->pages.bytes;
    channel->run = (struct agent_run *)(channel->pages.bytes + AGENT_PAGE);
    channel->fault = (struct fault *)(channel->pages.bytes + 2 * AGENT_PAGE);
    return 0;
}

void channel_close(struct channel *channel)
{
    shared_file_close(&channel->code);
    shared_file_close(&channel->pages);
}

void channel_name_file(const struct channel *channel, const struct shared_file *file,
                       char path[AGENT_PATH_SIZE])
{
    snprintf(path, AGENT_PATH_SIZE, "/proc/%d/fd/%d", (int)channel->supervisor, file->fd);
}

void channel_ring(const struct channel *channel)
{
    channel->run->doorbell++;
    shared_word_wake(&channel->run->doorbell);
}

#include "target/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/claim.h"

#define INPUT_MODE 0600

static int take_fixed_path(struct input *input, const struct sandbox *sandbox, struct error *err)
{
    struct stat st;

    input->path = mem_strdup(sandbox_input_path(sandbox));
    if (lstat(input->path, &st) == 0 && !S_ISREG(st.st_mode)) {
        error_set(err, "-f %s is not a plain file", input->path);
        return error_remedy(err,
                            "name the file that the program reads, and not a link or a device");
    }
    return sandbox_shares_input(sandbox) ? claim_take(input->path, &input->claim, err) : 0;
}

int input_open(struct input *input, const struct target *target, const struct sandbox *sandbox,
               enum input_default otherwise, struct error *err)
{
    const char *extension = target->input_extension;

    *input =
        (struct input){.root = sandbox_root(sandbox), .fd = -1, .folder_fd = -1, .stdin_fd = -1};
    if (target->input_path) {
        if (take_fixed_path(input, sandbox, err))
            return -1;
    } else if (target_names_input(target) || otherwise == INPUT_IN_FILE) {
        input->folder = sandbox_input_folder(sandbox);
        input->path = mem_printf("%s/input%s%s", input->folder, extension ? "." : "",
                                 extension ? extension : "");
    } else if (otherwise == INPUT_OUR_STDIN) {
        input->stdin_fd = STDIN_FILENO;
    } else if (otherwise == INPUT_ON_STDIN) {
        input->stdin_fd = input->fd = memfd_create("input", MFD_CLOEXEC);
        if (input->fd < 0)
            return error_errno(err, "cannot create the input file");
    }

    size_t count = 0;
    while (target->argv[count])
        count++;
    input->argv = mem_alloc(count + 1, sizeof(char *));
    for (size_t i = 0; i < count; i++)
        input->argv[i] = target_substitute(target->argv[i], i ? input->path : NULL);
    return 0;
}

void input_close(struct input *input)
{
    file_close(input->fd);
    file_close(input->folder_fd);
    claim_release(input->claim);
    for (size_t i = 0; input->argv && input->argv[i]; i++)
        free(input->argv[i]);
    free(input->argv);
    free(input->path);
}

void input_identify(const struct input *input, struct file_id ids[2])
{
    const int fds[2] = {input->fd, input->folder ? input->folder_fd : input->fd};

    for (int i = 0; i < 2; i++) {
        struct stat st = {0};
        fstat(fds[i], &st);
        ids[i] = (struct file_id){st.st_dev, st.st_ino};
    }
}

void input_mark_unread(const struct input *input)
{
    futimens(input->fd, (const struct timespec[2]){{0}, {.tv_nsec = UTIME_OMIT}});
}

bool input_was_read(const struct input *input)
{
    struct stat st;

    return fstat(input->fd, &st) || st.st_atime != 0;
}

bool input_is_intact(struct input *input)
{
    struct stat opened, other;

    if (!input->path)
        return true;
    if (input->fd < 0 || fstat(input->fd, &opened) || (opened.st_mode & 07777) != INPUT_MODE)
        return false;
    input->size = opened.st_size;
    /* We set the folder's time to 0; any name added or removed there changes it. */
    if (input->folder)
        return fstat(input->folder_fd, &other) == 0 && other.st_mtime == 0;
    return fstatat(input->folder_fd, file_name(input->path), &other, AT_SYMLINK_NOFOLLOW) == 0 &&
           other.st_ino == opened.st_ino;
}

void input_drop(struct input *input)
{
    if (!input->path)
        return;
    file_close(input->fd);
    file_close(input->folder_fd);
    input->fd = input->folder_fd = -1;
}

static int create_anew(struct input *input)
{
    static const struct timespec epoch[2] = {{0}, {0}};
    char *path = mem_printf("%s%s", input->claim ? "" : input->root, input->path);
    char *folder = file_folder(path);

    file_remove_tree(input->folder ? folder : path);
    if (input->folder)
        mkdir(folder, 0700);
    input->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    input->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, INPUT_MODE);
    if (input->fd >= 0 && input->folder)
        futimens(input->folder_fd, epoch);
    free(folder);
    free(path);
    return input->fd < 0 ? -1 : 0;
}

static int fill(int fd, struct bytes data, size_t old_size)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t put = pwrite(fd, data.data + done, data.size - done, (off_t)done);
        if (put < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(put, 0);
    }
    return data.size < old_size ? ftruncate(fd, (off_t)data.size) : 0;
}

int input_write(struct input *input, struct bytes data, struct error *err)
{
    if (!input->path && input->fd < 0)
        return 0;
    /* Standard input shares its offset and flags with every process of the target. */
    int failed = input->path ? input->fd < 0 && create_anew(input)
                             : lseek(input->fd, 0, SEEK_SET) < 0 || fcntl(input->fd, F_SETFL, 0);
    if (!failed && fill(input->fd, data, input->path ? (size_t)input->size : SIZE_MAX) == 0)
        return 0;
    error_errno(err, "cannot write the input to %s", input->path ? input->path : "memory");
    if (errno == ENOENT || errno == EACCES)
        return error_remedy(err, "name a file in a folder that exists, and that you can write to");
    return error_remedy(err,
                        "free some space there, or choose another place with -f or AFL_TMPDIR");
}

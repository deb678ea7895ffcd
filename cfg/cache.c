/*
 * An entry is a packed graph and a checksum. Its name is the hash of all that the graph depends on.
 * Entries appear by rename and are never changed, so no reader or writer needs a lock.
 */
#include "cfg/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"
#include "cfg/pack.h"
#include "cfg/risky.h"

#define DEFAULT_LIMIT_MB 1024
/* Less code than this is analysed in a few hundredths of a second. */
#define MIN_CODE_SIZE (128U << 10)
/* Past this many bytes of file for each byte of code, hashing costs as much as the analysis. */
#define MAX_FILE_RATIO 256
#define CHUNK_SIZE (1U << 18)
#define KEY_LENGTH 32
#define SUFFIX ".cfg"
#define SCRATCH_SUFFIX SUFFIX ".XXXXXX"

static uint64_t limit_in_bytes(void)
{
    const char *text = getenv("PTORTOISE_CACHE_MB");
    uint64_t megabytes = 0;

    if (!text || !text_to_u64(text, &megabytes))
        megabytes = DEFAULT_LIMIT_MB;
    return MIN(megabytes, UINT32_MAX) << 20;
}

static bool is_worth_caching(const struct image *image)
{
    size_t count = 0;
    const struct image_segment *segments = image_segments(image, &count);
    uint64_t code_size = 0;
    struct stat st;

    for (size_t i = 0; i < count; i++)
        code_size += segments[i].executable ? segments[i].size : 0;
    return code_size >= MIN_CODE_SIZE && image_descriptor(image) >= 0 &&
           fstat(image_descriptor(image), &st) == 0 &&
           (uint64_t)st.st_size / MAX_FILE_RATIO <= code_size;
}

static bool hash_file(XXH3_state_t *state, int fd)
{
    uint8_t *chunk = mem_resize(NULL, CHUNK_SIZE, 1);
    off_t size = 0;
    ssize_t got = 0;

    while ((got = pread(fd, chunk, CHUNK_SIZE, size)) > 0) {
        XXH3_128bits_update(state, chunk, (size_t)got);
        size += got;
    }
    XXH3_128bits_update(state, &size, sizeof(size));
    free(chunk);
    return got == 0;
}

/* Our own program is part of the key, so that no change to the analysis meets a stale graph. */
static bool hash_analyser(XXH3_state_t *state)
{
    const uint64_t versions[] = {PACK_VERSION, ZydisGetVersion()};
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    XXH3_128bits_update(state, versions, sizeof(versions));
    bool hashed = hash_file(state, fd);
    close(fd);
    return hashed;
}

char *cache_entry_path(const struct image *image, const struct risky_list *risky)
{
    char *folder = is_worth_caching(image) ? file_cache_folder() : NULL;
    XXH3_state_t *state = folder ? XXH3_createState() : NULL;
    char *path = NULL;

    if (state && XXH3_128bits_reset(state) == XXH_OK && hash_analyser(state) &&
        hash_file(state, image_descriptor(image)) && !image_has_changed(image)) {
        char *list = risky_describe(risky, image_path(image));
        XXH3_128bits_update(state, list, strlen(list));
        XXH128_hash_t key = XXH3_128bits_digest(state);
        path = mem_printf("%s/%016" PRIx64 "%016" PRIx64 SUFFIX, folder, key.high64, key.low64);
        free(list);
    }
    XXH3_freeState(state);
    free(folder);
    return path;
}

/* It covers the entry's name too, which makes a renamed entry a damaged one. */
static uint64_t checksum(const char *path, const uint8_t *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, XXH3_64bits(file_name(path), strlen(file_name(path))));
}

struct cfg *cache_load(const char *path, const struct image *image)
{
    struct cfg *cfg = NULL;
    struct bytes entry;
    struct error ignored;
    struct stat st;
    uint64_t sum = 0;

    if (stat(path, &st) || !S_ISREG(st.st_mode) ||
        file_read(path, limit_in_bytes(), &entry, &ignored))
        return NULL;
    if (entry.size >= sizeof(sum)) {
        size_t size = entry.size - sizeof(sum);
        memcpy(&sum, entry.data + size, sizeof(sum));
        if (sum == checksum(path, entry.data, size))
            cfg = cfg_unpack(entry.data, size, image);
    }
    free(entry.data);
    if (cfg) {
        cfg->from_cache = true;
        utimensat(AT_FDCWD, path, NULL, 0); /* the time of its last use */
    }
    return cfg;
}

struct cached_file {
    uint64_t used_ns, size;
    char *name;
};

/* The user may have named a folder that holds other things. A killed writer's file is ours too. */
static bool is_ours(const char *name)
{
    if (strspn(name, "0123456789abcdef") != KEY_LENGTH)
        return false;
    name += KEY_LENGTH;
    return strcmp(name, SUFFIX) == 0 || (strlen(name) == strlen(SCRATCH_SUFFIX) &&
                                         strncmp(name, SUFFIX ".", strlen(SUFFIX ".")) == 0);
}

static void evict(const char *folder, const char *newest, uint64_t limit)
{
    ARRAY(struct cached_file) files = {0};
    DIR *dir = opendir(folder);
    uint64_t total = 0;
    struct stat st;

    if (!dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (!is_ours(entry->d_name) || fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
            continue;
        uint64_t used_ns = (uint64_t)st.st_mtim.tv_sec * 1000000000 + (uint64_t)st.st_mtim.tv_nsec;
        array_push(&files,
                   (struct cached_file){used_ns, (uint64_t)st.st_size, mem_strdup(entry->d_name)});
        total += (uint64_t)st.st_size;
    }
    sort_array(&files, by_address);
    for (size_t i = 0; i < files.count; i++) {
        if (total > limit && strcmp(files.items[i].name, newest) != 0) {
            unlinkat(dirfd(dir), files.items[i].name, 0);
            total -= files.items[i].size;
        }
        free(files.items[i].name);
    }
    array_free(&files);
    closedir(dir);
}

static void write_entry(const char *path, struct bytes packed)
{
    uint64_t sum = checksum(path, packed.data, packed.size);
    char *scratch = mem_printf("%.*s" SCRATCH_SUFFIX, (int)(strlen(path) - strlen(SUFFIX)), path);
    int fd = mkostemp(scratch, O_CLOEXEC);

    if (fd >= 0) {
        bool failed =
            file_write_all(fd, packed.data, packed.size) || file_write_all(fd, &sum, sizeof(sum));
        if (close(fd) || failed || rename(scratch, path))
            unlink(scratch);
    }
    free(scratch);
}

void cache_store(const char *path, const struct cfg *cfg)
{
    char *folder = mem_printf("%.*s", (int)(file_name(path) - path), path);
    struct bytes packed = cfg_pack(cfg);
    uint64_t size = packed.size + sizeof(uint64_t);
    uint64_t limit = limit_in_bytes();
    struct rlimit file_size;
    struct error ignored;

    /* Writing past `ulimit -f` would end the process with SIGXFSZ. */
    if (size <= limit && getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size <= file_size.rlim_cur &&
        file_make_dirs(folder, &ignored) == 0) {
        write_entry(path, packed);
        evict(folder, file_name(path), limit);
    }
    free(packed.data);
    free(folder);
}

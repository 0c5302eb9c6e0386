#include "tests/fuzz/target.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t fuzz_accepted;

bool fuzz_next_part(pt_bytes *rest, pt_bytes *part) {
    static const char border[] = "\n--part--\n";
    if (rest->size <= 0) return false;
    const uint8_t *end = memmem(rest->bytes, (size_t)rest->size, border, strlen(border));
    *part = (pt_bytes){rest->bytes, end ? end - rest->bytes : rest->size};
    int64_t taken = part->size + (end ? (int64_t)strlen(border) : 0);
    *rest = (pt_bytes){rest->bytes + taken, rest->size - taken};
    return true;
}

const char *fuzz_take_line(pt_bytes *part) {
    static char line[1024];
    const uint8_t *end = memchr(part->bytes, '\n', (size_t)part->size);
    int64_t length = end ? end - part->bytes : part->size, taken = length + (end != NULL);
    memset(line, 0, sizeof line);
    memcpy(line, part->bytes, (size_t)pt_min(length, sizeof line - 1));
    *part = (pt_bytes){part->bytes + taken, part->size - taken};
    return line;
}

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind;
    return walk->level ? remove(path) : 0;
}

static void empty_folder(void) {
    fuzz_require(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_folder(void) {
    empty_folder();
    rmdir(folder);
}

void fuzz_clear_folder(void) {
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        pt_text_append(folder, sizeof folder, "%s/pantile-fuzz-XXXXXX", parent ? parent : "/tmp");
        fuzz_require(mkdtemp(folder) && chdir(folder) == 0 && atexit(remove_folder) == 0);
    }
    empty_folder();
}

void fuzz_save(const char *path, pt_bytes content) {
    if (*path == '/' || strstr(path, "..")) return;
    char above[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        mkdir(above, 0700);
    }
    FILE *file = fopen(path, "wb");
    if (file)
        fuzz_require(fwrite(content.bytes, 1, (size_t)content.size, file) == (size_t)content.size && !fclose(file));
}

/* A second read of a file measures the node's memory and not the file system, unless its pages are dropped. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

enum { OPEN_FOLDERS = 16 };

/* Only clean pages can be dropped. Whatever cannot be opened is left for the read to report. */
static int evict_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)place;
    int file = kind == FTW_F && S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return 0;
    fdatasync(file);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
    return 0;
}

static void evict_matches(const char *pattern) {
    glob_t found;
    if (nftw(pattern, evict_file, OPEN_FOLDERS, 0) == 0 || glob(pattern, GLOB_NOSORT, NULL, &found) != 0) return;
    for (size_t i = 0; i < found.gl_pathc; i++) nftw(found.gl_pathv[i], evict_file, OPEN_FOLDERS, 0);
    globfree(&found);
}

static bool is_first_on_node(const invocation *call) {
    if (call->ranks == 1) return true;
    MPI_Comm node;
    int rank;
    MPI_Comm_split_type(call->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    return rank == 0;
}

void evict_source(const invocation *call, const char *source) {
    if (!is_first_on_node(call) || nftw(source, evict_file, OPEN_FOLDERS, 0) == 0) return;
    char *lines = strdup(source), *rest = lines;
    while (rest) evict_matches(strsep(&rest, "\n"));
    free(lines);
}

/* Listing. The kind of an entry comes with its name, so only links cost a call of their own. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "drivers/store/posix/driver.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"

typedef struct listing {
    bool deep, past_link;
    const char *root;
    struct listing *entered; /* NULL, or where links are followed the real paths of the root and of their folders */
    pt_buffer names;         /* back to back, each with its zero byte */
    size_t count;
    char name[PATH_MAX]; /* of the entry in hand, from the listed folder down */
} listing;

static int add_name(listing *list) {
    pt_buffer_put(&list->names, list->name, (int64_t)strlen(list->name) + 1);
    list->count++;
    return list->names.failed ? ENOMEM : 0;
}

/* A link that cannot be followed counts as an object, so that reading it tells what is wrong. */
static bool leads_to_folder(DIR *folder, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_LNK) return entry->d_type == DT_DIR;
    return fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

/* Notes the folder in hand. EEXIST where it lies in one that was entered, or holds one. */
static int enter(const listing *list) {
    listing *entered = list->entered;
    char path[PATH_MAX];
    int cause = pt_fs_join(path, list->root, list->name);
    if (cause) return cause;
    if (!realpath(path, entered->name)) return errno;
    if (entered->name[1]) pt_text_append(entered->name, sizeof entered->name, "/");
    for (const char *other = NULL; (other = pt_next_name(entered->names.bytes, entered->names.size, other));)
        if (!strncmp(other, entered->name, strnlen(other, strlen(entered->name)))) return EEXIST;
    return add_name(entered);
}

static int add_folder(listing *list, size_t prefix, DIR *folder);

static int add_entry(listing *list, size_t prefix, DIR *folder, const struct dirent *entry) {
    if (pt_fs_is_sibling(entry->d_name)) return 0;
    if (prefix + strlen(entry->d_name) + 2 > sizeof list->name) return ENAMETOOLONG;
    char *end = stpcpy(list->name + prefix, entry->d_name);
    if (!leads_to_folder(folder, entry)) return add_name(list);
    end = stpcpy(end, "/");
    if (!list->deep) return add_name(list);
    bool is_link = entry->d_type == DT_LNK;
    list->past_link = list->past_link || (is_link && !list->entered);
    if (is_link && !list->entered) return 0;
    DIR *inner;
    int cause = is_link ? enter(list) : 0;
    if (!cause) cause = pt_fs_open_folder(dirfd(folder), entry->d_name, is_link ? 0 : O_NOFOLLOW, &inner);
    if (cause) return cause == ENOENT || cause == EEXIST ? 0 : cause;
    return add_folder(list, (size_t)(end - list->name), inner);
}

/* Closes the folder. */
static int add_folder(listing *list, size_t prefix, DIR *folder) {
    struct dirent *entry;
    int cause;
    do {
        cause = pt_fs_next_entry(folder, &entry);
        if (!cause && entry) cause = add_entry(list, prefix, folder, entry);
    } while (!cause && entry);
    closedir(folder);
    return cause;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int hand_over(const listing *list, pt_request *request) {
    const char **order = malloc((list->count + 1) * sizeof *order);
    char *sorted = order ? malloc((size_t)list->names.size + 1) : NULL;
    if (sorted) {
        for (size_t i = 0, at = 0; i < list->count; at += strlen(order[i++]) + 1)
            order[i] = (const char *)list->names.bytes + at;
        qsort(order, list->count, sizeof *order, compare_names);
        char *end = sorted;
        for (size_t i = 0; i < list->count; i++) end = stpcpy(end, order[i]) + 1;
        *end = '\0';
        request->data = (uint8_t *)sorted;
        request->moved = request->object_size = list->names.size;
        request->found = list->count > 0;
    }
    free(order);
    return sorted ? 0 : ENOMEM;
}

/* Of the parts of a path from byte `first` on. */
static bool has_link(char *path, size_t first) {
    struct stat status;
    bool found = false;
    for (char *end = path + first; !found && *end;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        found = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
        *end = kept;
    }
    return found;
}

int pt_posix_list(const pt_posix_store *store, pt_request *request) {
    char path[PATH_MAX];
    int cause = pt_fs_join(path, store->root, request->key);
    if (cause) return cause;
    /* With a final slash, a dangling link would pass for an absent folder. */
    for (size_t length = strlen(path); path[length - 1] == '/';) path[--length] = '\0';
    listing entered = {0},
            list = {request->kind == PT_LIST_ALL, .root = path, .entered = request->follows_links ? &entered : NULL};
    DIR *folder;
    if (list.entered) cause = enter(&list);
    if (!cause) cause = pt_fs_open_folder(AT_FDCWD, path, 0, &folder);
    cause = cause ? pt_fs_unless_absent(path, cause) : add_folder(&list, 0, folder);
    if (!cause) cause = hand_over(&list, request);
    request->past_link = list.past_link;
    request->through_link = list.deep && *request->key && has_link(path, strlen(store->root));
    free(entered.names.bytes);
    free(list.names.bytes);
    return cause;
}

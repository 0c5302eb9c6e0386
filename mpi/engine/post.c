/* An alarm spreads over a binary tree of ranks, so it reaches all in a few steps however many fail at once. */
#include "mpi/engine/post.h"

#include <stdlib.h>

enum {
    ALARM_TAGS = 2, /* a rank may be one flow ahead of another */
    ALARM_SLOTS = 4 /* one to hear an alarm, three to pass it on */
};
_Static_assert(ALARM_TAGS + PT_TAGS <= PT_TEAM_TAG, "the tags of flows end below the team's");

typedef struct {
    void *owner;   /* NULL for an alarm */
    int64_t *size; /* NULL for a send */
} message;

struct pt_post {
    const pt_team *team;
    int alarm_tag, count;
    bool alarm_heard, alarm_raised;
    int64_t alarm_size;
    message *messages;
    MPI_Request *requests;
    MPI_Status *statuses;
    int *ended, *next_tags;
};

int64_t pt_post_size(const pt_team *team, int messages) {
    int64_t slot = PT_SIZEOF(message) + PT_SIZEOF(MPI_Request) + PT_SIZEOF(MPI_Status) + PT_SIZEOF(int);
    return PT_SIZEOF(pt_post) + (messages + ALARM_SLOTS) * slot + 2 * PT_SIZEOF(int) * team->size;
}

pt_post *pt_post_new(const pt_team *team, int messages, unsigned flow) {
    size_t slots = (size_t)messages + ALARM_SLOTS;
    pt_post *post = malloc(sizeof *post);
    if (!post) return NULL;
    *post = (pt_post){team,
                      (int)(flow % ALARM_TAGS),
                      .messages = malloc(slots * sizeof(message)),
                      .requests = malloc(slots * sizeof(MPI_Request)),
                      .statuses = malloc(slots * sizeof(MPI_Status)),
                      .ended = malloc(slots * sizeof(int)),
                      .next_tags = calloc(2 * (size_t)team->size, sizeof(int))};
    if (post->messages && post->requests && post->statuses && post->ended && post->next_tags) return post;
    pt_post_free(post);
    return NULL;
}

void pt_post_free(pt_post *post) {
    if (!post) return;
    free(post->messages);
    free(post->requests);
    free(post->statuses);
    free(post->ended);
    free(post->next_tags);
    free(post);
}

int pt_post_next_tag(pt_post *post, int peer, bool sending) {
    int *next = &post->next_tags[2 * peer + sending];
    return *next = (*next + 1) % PT_TAGS;
}

void pt_post_send(pt_post *post, int peer, int tag, const void *bytes, int64_t size, void *owner) {
    post->messages[post->count] = (message){owner, NULL};
    MPI_Issend(bytes, (int)size, MPI_BYTE, peer, ALARM_TAGS + tag, post->team->comm, &post->requests[post->count++]);
}

void pt_post_receive(pt_post *post, int peer, int tag, void *bytes, int64_t *size, void *owner) {
    post->messages[post->count].owner = owner;
    post->messages[post->count].size = size;
    MPI_Irecv(bytes, (int)*size, MPI_BYTE, peer, ALARM_TAGS + tag, post->team->comm, &post->requests[post->count++]);
}

void pt_post_open(pt_post *post) {
    pt_post_receive(post, MPI_ANY_SOURCE, post->alarm_tag - ALARM_TAGS, NULL, &post->alarm_size, NULL);
}

bool pt_post_is_busy(const pt_post *post) {
    return post->count > 1;
}

bool pt_post_poll(pt_post *post, void (*ended)(void *owner)) {
    int count = 0;
    MPI_Testsome(post->count, post->requests, &count, post->ended, post->statuses);
    if (count == MPI_UNDEFINED || count == 0) return !post->alarm_heard;
    for (int i = 0; i < count; i++) {
        message *done = &post->messages[post->ended[i]];
        if (done->size) {
            int size = 0;
            MPI_Get_count(&post->statuses[i], MPI_BYTE, &size);
            *done->size = size;
        }
        if (done->owner && ended) ended(done->owner);
        post->alarm_heard = post->alarm_heard || done->size == &post->alarm_size;
    }
    int kept = 0;
    for (int i = 0; i < post->count; i++) {
        if (post->requests[i] == MPI_REQUEST_NULL) continue;
        post->messages[kept] = post->messages[i];
        post->requests[kept++] = post->requests[i];
    }
    post->count = kept;
    return !post->alarm_heard;
}

static void raise_alarm(pt_post *post) {
    if (post->alarm_raised) return;
    post->alarm_raised = true;
    int64_t rank = post->team->rank, neighbours[] = {rank ? (rank - 1) / 2 : -1, 2 * rank + 1, 2 * rank + 2};
    for (int i = 0; i < PT_COUNT(neighbours); i++)
        if (neighbours[i] >= 0 && neighbours[i] < post->team->size)
            pt_post_send(post, (int)neighbours[i], post->alarm_tag - ALARM_TAGS, NULL, 0, NULL);
}

/* A rank that is done still passes alarms on. */
static bool any_stopped(pt_post *post, bool stopped) {
    int any = stopped, done = 0;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, post->team->comm, &request);
    pt_team_count(post->team);
    for (int turns = 0;; pt_pause(&turns)) {
        if (!pt_post_poll(post, NULL) || stopped) raise_alarm(post);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done) return any;
    }
}

static bool discard_one(const pt_post *post) {
    int found = 0, size = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, post->team->comm, &found, &status);
    if (!found) return false;
    MPI_Get_count(&status, MPI_BYTE, &size);
    void *bytes = malloc((size_t)size + 1);
    if (bytes) MPI_Recv(bytes, size, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, post->team->comm, MPI_STATUS_IGNORE);
    free(bytes);
    return true;
}

/* Sends cannot be cancelled, so ranks take in whatever comes until all have seen their own sends end. */
static void drain(pt_post *post) {
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int turns = 0, done = 0; !done;) {
        if (!discard_one(post)) pt_pause(&turns);
        pt_post_poll(post, NULL);
        if (post->count > 0) continue;
        if (barrier == MPI_REQUEST_NULL) MPI_Ibarrier(post->team->comm, &barrier);
        MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    }
}

void pt_post_close(pt_post *post, bool stopped) {
    bool failed = any_stopped(post, stopped);
    for (int i = 0; i < post->count; i++)
        if (post->messages[i].size) MPI_Cancel(&post->requests[i]);
    if (failed)
        drain(post);
    else
        pt_team_wait(&post->requests[0]);
}

/* What the parts of the archive format share. A member is one of its files. */
#ifndef PT_ARCHIVE_INTERNAL_H
#define PT_ARCHIVE_INTERNAL_H

#include "drivers/format/archive/archive.h"
#include "drivers/format/json.h"
#include "drivers/format/meaning.h"

enum { PT_MEMBERS_AWAKE = 64 };

typedef struct pt_archive pt_archive;

typedef struct {
    pt_archive *archive;
    char *name;      /* in full */
    const char *key; /* the end of that */
    const pt_format *format;
    pt_catalog catalog;
    const pt_request *head; /* while it is being opened: its first bytes */
    int64_t length;         /* of its coordinate */
    bool awake;

    /* On the rank that leads, in one member's units: the coordinate's ends, and how far rounding may have moved them.
     */
    long double first, last, blur;
} pt_member;

struct pt_archive {
    pt_member **members;                /* in the order of the coordinate; those without a step come last */
    int count, joined;                  /* all, and those before the ones without a step */
    const char *coordinate, *dimension; /* NULL for a lone file */
    pt_member *awake[PT_MEMBERS_AWAKE];
    int wakings;
    char flavour[200];
};

/* From a member's stored values to the joined array's. */
typedef struct {
    pt_reduction packing; /* empty where stored values stay */
    bool single;          /* it is unpacked in single precision */
    bool converts;        /* more than a cast */
    /* A time becomes (time * unit + shift) / new_unit. They are 1, 0 and 1 for anything else. */
    pt_int128 unit, shift, new_unit;
} pt_recipe;

/* A member's share of a joined array. */
typedef struct {
    pt_member *member;
    const pt_node *node;
    int64_t start; /* along the joined axis */
    pt_recipe recipe;
} pt_part;

typedef struct {
    int axis;       /* or -1 for an array that all members repeat, and that is read from the first */
    bool unchecked; /* they have not been compared yet */
    pt_edges edges[PT_MAX_DIMS];
    int64_t room; /* where the scratch for the joined tile starts */
    int count;
    pt_part parts[];
} pt_joined;

/* archive.c */
PT_MUST_USE bool pt_archive_open(pt_catalog *catalog, pt_source *source, const pt_files *files, pt_error *err);
const char *pt_archive_file(const pt_catalog *catalog, int index);

/* member.c. All but the first run on the rank that leads. */

/* `*member` stays NULL for another kind of file, which is an error unless it `sifts`. */
PT_MUST_USE bool pt_member_open(pt_archive *archive, pt_source *source, const char *key, const pt_request *head,
                                bool sifts, pt_member **member, pt_error *err);
PT_MUST_USE bool pt_part_find(const pt_part *part, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                              pt_error *err);
/* All its cells, in row-major order, or its text. Free them on failure too. */
PT_MUST_USE bool pt_part_read(const pt_part *part, pt_source *source, pt_texts *cells, pt_error *err);

/* units.c */
bool pt_units_same(const char *a, const char *b);

/* time.c */
typedef struct {
    const char *units, *calendar; /* the calendar may be NULL */
} pt_time_scale;

bool pt_time_has_origin(const char *units);
bool pt_time_same_calendar(pt_time_scale a, pt_time_scale b);
PT_MUST_USE bool pt_time_relate(pt_time_scale from, pt_time_scale to, pt_recipe *recipe, pt_error *err);

/* recipe.c */

/* Refuses units that cannot be those of `model`, and gives the recipe that unpacks the part into them. */
PT_MUST_USE bool pt_recipe_unpack(pt_part *part, const pt_part *model, pt_error *err);
/* Refuses parts whose numbers or bytes stand for different things. */
PT_MUST_USE bool pt_recipe_check_meanings(const pt_joined *joined, pt_error *err);
/* Gives a joined array its type, fill value and attributes, and its parts their recipes. */
PT_MUST_USE bool pt_recipe_reconcile(pt_node *array, pt_joined *joined, pt_error *err);
/* What a stored cell stands for, or NaN. */
long double pt_recipe_value(const pt_recipe *recipe, const uint8_t *cell);
PT_MUST_USE bool pt_recipe_apply(const pt_part *part, const uint8_t *stored, int64_t count, pt_type type,
                                 uint8_t *cells, pt_error *err);
/* Keeps only the attributes that `other` has too. */
void pt_keep_common_attributes(pt_node *node, const pt_node *other);

/* order.c */

/* As soon as the last member is open: finds its coordinate, and on the rank that leads reads it. */
PT_MUST_USE bool pt_order_measure(pt_archive *archive, pt_source *source, const char *concat, pt_error *err);
PT_MUST_USE bool pt_order_members(pt_archive *archive, pt_source *source, pt_error *err);
/* After the join: refuses it where another group's own coordinate of that dimension is out of order. */
PT_MUST_USE bool pt_order_check_others(const pt_catalog *catalog, pt_source *source, pt_error *err);

/* join.c. Fills the catalog. */
PT_MUST_USE bool pt_join(pt_catalog *catalog, pt_source *source, pt_error *err);

/* compare.c: for the arrays that all members repeat. The second is for one that is `unchecked`. */
PT_MUST_USE bool pt_compare_repeated(pt_catalog *catalog, pt_source *source, pt_error *err);
PT_MUST_USE bool pt_compare_late(const pt_node *array, pt_source *source, pt_error *err);

/* tiles.c. Gives an array with a shape, a type and recipes its grid and decoder. */
PT_MUST_USE bool pt_joined_lay_out(pt_node *array, pt_error *err);

/* Puts "cannot join A and B: " before an error's text, and returns false. */
static inline bool pt_blame_pair(const pt_member *a, const pt_member *b, pt_error *err) {
    return pt_fail_in(err, "cannot join %.300s and %.300s", a->name, b->name);
}

static inline const char *pt_text_attribute(const pt_node *node, const char *key) {
    return pt_json_string(pt_json_member(node->attributes, key));
}

static inline const char *pt_leaf_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#endif

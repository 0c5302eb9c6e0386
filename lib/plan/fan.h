/* Where many ranks want the same bytes, each passes them on to a few, so that none sends to all. The members of such a
 * fan are numbered from the one that has the bytes, which is 0. */
#ifndef PT_FAN_H
#define PT_FAN_H

#include "lib/base/numbers.h"

enum { PT_FAN_WIDTH = 8 };

typedef struct {
    int64_t source;     /* the member that this one gets them from, or -1 */
    int64_t first, end; /* those that it gives them to */
} pt_fan;

static inline pt_fan pt_fan_of(int64_t member, int64_t members) {
    int64_t first = pt_min(members, member * PT_FAN_WIDTH + 1);
    return (pt_fan){member ? (member - 1) / PT_FAN_WIDTH : -1, first, pt_min(members, first + PT_FAN_WIDTH)};
}

#endif

// What the checks share. Each watches a walk of one block in a launch that the signature allows,
// and speaks only of what certainly happens in it.
#ifndef CUTE_LOWER_CHECKS_CHECKS_H
#define CUTE_LOWER_CHECKS_CHECKS_H

#include "lower/trace/access.h"
#include "support/warning.h"

// "line 12", with the file's name if it is not that of `here`.
const char *line_name(Context *ctx, const Location *where, const Location *here);
// The first thread of the group that `thread` is in.
int group_start(Walk *walk, const Group *group, int thread);

// divergence.c
void check_collective_is_whole(Warnings *warnings, Walk *walk, const Op *first);
void check_warp_is_whole(Warnings *warnings, Walk *walk, const Op *op);

// races.c
typedef struct Races Races;
Races *races_new(Warnings *warnings, Walk *walk);
// Comes first for each operation, and follows barriers and waits.
void races_begin_op(Races *races, const Op *op, bool is_access);
void races_check_request(Races *races, const Access *access, int warp, const Request *request);
void races_forget(Races *races);

#endif

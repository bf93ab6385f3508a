/* The triangle of rows that lie on several ranks. Each rank reduces its own rows without any
 * communication, and one all-reduce merges the triangles by Householder reflections. Summing Gram
 * matrices instead would need a round for each pass, and more passes for harder problems. */
#ifndef SKF_LSTSQ_SHARED_H
#define SKF_LSTSQ_SHARED_H

#include "lstsq/source.h"
#include "lstsq/triangle.h"

/* skf_reduce_rows for all the ranks of a shared source. */
skf_status skf_reduce_shared_rows(skf_source *source, bool householder, skf_triangle *whole);

/* Replaces this rank's triangle, which may be empty, by that of all. The engine merges them. */
skf_status skf_join_triangles(skf_engine *engine, skf_triangle *triangle);

#endif

/* What keeps objects alive from outside the heap. */
#pragma once

#include "heap/graph.h"
#include "hotspot/jvm.h"

/* Adds the roots and the metadata edges to a new graph. Each leads to an object. False if a kind of
 * root that this JVM has could not be read, so that live objects may seem dead. */
bool roots_find(struct heap_graph *graph, struct jvm *jvm);

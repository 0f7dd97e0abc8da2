#pragma once

// Graphs as values. docs/graphs.md is the manual.

#include "wengert/graphs/graph.h"

namespace wengert {

using graphs::axis_length;
using graphs::Graph;
using graphs::named;
using graphs::register_operation;

}  // namespace wengert

#include "wengert/distributed/ranks.h"

#include "base/transport.h"

namespace wengert::distributed {

int size() { return rank_count(); }
int rank() { return size() == 1 ? 0 : joined_transport()->rank; }

Alone::Alone() { ++alone_scopes; }
Alone::~Alone() { --alone_scopes; }

}  // namespace wengert::distributed

// Every rank runs every test. A check that fails on one rank alone may leave the others out of step.

#include "support/tensors.h"
#include "wengert/distributed/ranks.h"

int main(int argc, char** argv) {
  wg::distributed::join();
  ::testing::InitGoogleTest(&argc, argv);
  // Else the tests would pass with each process on its own.
  if (argc != 2 || std::to_string(wg::distributed::size()) != argv[1]) {
    std::fprintf(stderr, "Give the number of ranks, which is %d.\n", wg::distributed::size());
    return 1;
  }
  return RUN_ALL_TESTS();
}

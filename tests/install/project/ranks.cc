#include <wengert/wengert.h>

int main() {
  wengert::distributed::join();
  return wengert::distributed::all_reduce(wengert::tensor(1)).item<int>() == 2 ? 0 : 1;
}

// Knows nothing of Wengert. It loads a plugin that does, calls it and closes it, twice.

#include <dlfcn.h>

#include <cstdio>

int main(int /*count*/, char** arguments) {
  for (int round = 0; round < 2; ++round) {
    void* plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    void* fit_line = plugin != nullptr ? dlsym(plugin, "fit_line") : nullptr;
    if (fit_line == nullptr) {
      std::puts(dlerror());
      return 1;
    }
    if (!reinterpret_cast<bool (*)()>(fit_line)()) return 1;
    dlclose(plugin);
  }
}

// A function that takes only plain numbers has no derivative.

#include "wengert/scalar/derivatives.h"

auto slopes = wengert::scalar::gradient([](const std::vector<double>& x) { return x[0]; }, {1.0});

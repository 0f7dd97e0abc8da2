extern "C" bool fit_line();

int main() { return fit_line() ? 0 : 1; }

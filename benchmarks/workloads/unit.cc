// Four translation units of different sizes, for the sizing benchmark.
#include <vector>
#if defined(UNIT_a) || defined(UNIT_b)
#include <map>
#endif
#if defined(UNIT_a) || defined(UNIT_c)
#include <string>
#endif

int count(int size) { return std::vector<int>(size).size(); }

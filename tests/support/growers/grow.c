// A million statements, for which the compiler needs over a gigabyte.
#define TEN(x) x x x x x x x x x x
int step(int);
int main(int n) { TEN(TEN(TEN(TEN(TEN(TEN(n = step(n) + 1;)))))) return n; }

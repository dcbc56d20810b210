// The best of a line's elements: the one with the largest key and, among those, the largest rank.
#include "any_type.cl"
#include "lines.cl"

typedef long2 Candidate;  // Key and rank.

#define NOBODY (Candidate)(LONG_MIN, LONG_MIN)

INLINE Candidate better(Candidate a, Candidate b) { return a.s0 > b.s0 || (a.s0 == b.s0 && a.s1 > b.s1) ? a : b; }

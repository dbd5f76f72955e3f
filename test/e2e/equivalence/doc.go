// Package equivalence upgrades two copies of one cluster on real nodes, one by each method, and compares what
// they are left with. Those tests need root on Linux. The tests of the comparison itself need nothing.
package equivalence

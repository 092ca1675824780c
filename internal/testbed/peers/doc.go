// Package peers benchmarks this library beside other tools for the same jobs, and tests its waits with the
// drivers of real databases. It is a module of its own, so that those tools and drivers stay out of the
// library's go.mod. scripts/benchmark runs the benchmarks, and scripts/integration the tests.
package peers

// Package peers benchmarks this library beside other tools for the same jobs. It is a module of its
// own, so that they stay out of the library's go.mod. scripts/benchmark installs them and runs it.
package peers

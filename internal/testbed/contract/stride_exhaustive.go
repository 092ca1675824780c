//go:build exhaustive

package contract

// faultStride makes a sweep try every fault at every request.
var faultStride = 1

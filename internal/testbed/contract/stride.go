//go:build !race

package contract

// faultStride makes a sweep try every fault at every request.
const faultStride = 1

package contract

// The tests of the sweep count its cases, so they try every fault even under the race detector.
func init() { faultStride = 1 }

package contract

import "runtime/debug"

// Each case builds servers and clients and throws them away, so at the default setting a quarter of the tests'
// time goes to collecting a small heap.
func init() { debug.SetGCPercent(400) }

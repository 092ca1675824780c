//go:build !exhaustive

package contract

// faultStride makes a sweep try every third fault at each request, which keeps `go test ./...` quick.
// Each fault still meets a third of the requests, and every rival meets them all.
var faultStride = 3

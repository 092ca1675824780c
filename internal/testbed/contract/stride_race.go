//go:build race

package contract

// faultStride makes a sweep try every third fault at each request, since the race detector slows it tenfold.
// Each fault still meets a third of the requests, and every rival meets them all.
var faultStride = 3

package waitfor

import "context"

// Func is a condition of your own. The function returns false and nil for "not yet", and an error to end
// the wait. It must return when its context ends. For a function whose errors mean "not yet", use [Probe].
//
// The function is called every 50 ms at first, slowing to once a second. If the wait has other conditions
// or [Options.Abort], the function is called on a separate goroutine.
type Func func(ctx context.Context) (met bool, err error)

func (Func) describe(bool) string { return "a function to report true" }

func (f Func) prepare(_ context.Context, _ *wait) *node {
	return leaf(func(ctx context.Context) observation {
		met, err := f(ctx)
		seen := observation{met: met && err == nil, fatal: err, pace: callbackPace}
		if !met && err == nil {
			seen.detail = "it reported false"
		}
		return seen
	})
}

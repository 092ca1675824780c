package waitfor

import "context"

// Func is a condition of your own. It returns false and nil for "not yet"; an error ends the wait.
// It must return when its context ends. It is called every 50 ms at first, slowing to once a second;
// beside other conditions or Abort, it is called on a goroutine of its own.
type Func func(ctx context.Context) (met bool, err error)

func (Func) describe(bool) string { return "a function to report true" }

func (f Func) prepare(_ context.Context, w *wait) *node {
	return leaf(func(ctx context.Context) observation {
		met, err := f(ctx)
		seen := observation{met: met && err == nil, fatal: err, next: w.after(unknownCost)}
		if !met && err == nil {
			seen.detail = "it reported false"
		}
		return seen
	})
}

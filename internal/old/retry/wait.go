package retry

import (
	"context"
	"sync/atomic"
)

type waitKey struct{}

// AsWait returns the context for a call that is a wait as a whole, such as a drain. The wait is under
// way once the server has accepted one of its requests: see Answered.
func AsWait(ctx context.Context) context.Context {
	if ctx.Value(waitKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, waitKey{}, new(atomic.Bool))
}

// UnderWay returns the context for a wait that follows requests which the server has accepted.
func UnderWay(ctx context.Context) context.Context {
	ctx = AsWait(ctx)
	Answered(ctx)
	return ctx
}

// Answered records that the server has accepted a request that was sent with ctx.
func Answered(ctx context.Context) {
	if answered, ok := ctx.Value(waitKey{}).(*atomic.Bool); ok {
		answered.Store(true)
	}
}

func underWay(ctx context.Context) bool {
	answered, ok := ctx.Value(waitKey{}).(*atomic.Bool)
	return ok && answered.Load()
}

package ensure

import (
	"log/slog"
	"time"
)

// Options adjusts one call. A nil *Options means the zero value.
type Options struct {
	_ [0]func()

	// DryRun stops the call before its first write. It needs only read rights, and reports
	// the action and the changes of a real call.
	DryRun bool

	// Logger is told of each write, retry and wait. Nil is silent.
	Logger *slog.Logger

	// OnEvent is told of the call's progress, one event at a time. The call waits for it to return.
	// If it panics, the call stops, and returns the panic as its error.
	OnEvent func(Event)

	// RetryTimeout is how long to keep retrying while the server fails or cannot be reached. Zero means
	// five attempts, which take under a second. A negative value means no retry. An AWS client also
	// retries each read as it is configured to. While a call waits, as for a rollout, it ignores RetryTimeout
	// and retries until the wait's time limit.
	RetryTimeout time.Duration
}

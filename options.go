package ensure

import "log/slog"

// Options adjusts one call. A nil *Options means the zero value.
type Options struct {
	_ [0]func()

	// DryRun stops the call before its first write. It needs only read rights, and reports
	// the action and the changes of a real call.
	DryRun bool

	// Logger is told of each write, retry and wait. Nil is silent.
	Logger *slog.Logger
}

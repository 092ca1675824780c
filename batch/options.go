package batch

import (
	"log/slog"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

const defaultParallelism = 16

// Options adjusts a run. A nil *Options means the zero value.
type Options struct {
	// DryRun plans every call, and writes nothing.
	DryRun bool

	// Parallelism is the most calls that run at a time. Zero means 16. With 1, the calls run in the order of
	// the list as far as their dependencies allow, and in a dry run each call sees the changes that every earlier
	// call plans, even without [Call.After].
	Parallelism int

	// KeepGoing still starts, after a call has failed, the calls that do not depend on the failed call.
	// Without it no further call starts. Calls that are running always finish.
	KeepGoing bool

	// ReviewKey makes a dry run return [Summary.Fingerprint]. The fingerprint covers secret values, so anyone who
	// has the key can test guesses of those values. Use a long random key, and keep it secret.
	ReviewKey ensure.Secret

	// Reviewed is the fingerprint of a plan that was made with the same ReviewKey. The run then plans first,
	// and is [ensure.ErrRefused] before any write if that plan differs. Empty means no check. Changes that
	// others make after the check are not detected, and may be overwritten; the outcome then has a warning.
	// Once a part of the plan has been applied, the rest needs a new plan.
	Reviewed string

	// Logger is told of each write, retry and wait, with the call's name as "call". Nil is silent.
	Logger *slog.Logger

	// OnEvent is told of each call's progress, one event at a time. A call that is skipped has no event.
	OnEvent func(ensure.Event)

	// RetryTimeout is passed to each call as [ensure.Options.RetryTimeout].
	RetryTimeout time.Duration
}

func (o Options) validate(problems *errs.Problems) {
	if o.Parallelism < 0 {
		problems.Add("options.parallelism", "%d must not be negative", o.Parallelism)
	}
	if o.RetryTimeout > 0 {
		problems.Duration("options.retryTimeout", o.RetryTimeout)
	}
	if o.Reviewed != "" && o.ReviewKey.Reveal() == "" {
		problems.Add("options.reviewed", "a fingerprint can be checked only with its key; set ReviewKey")
	}
}

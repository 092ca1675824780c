package openshift

import (
	"context"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// session is what every call has: its requests, and warnings that hold whether or not it succeeds.
type session struct {
	api *kube.Session // nil if the client is not from NewClient

	controllerWarnings []string // as of the latest read of the node
}

func newSession(c *Client) *session {
	if c == nil || c.rest == nil {
		return &session{}
	}
	return &session{api: kube.NewSession(c.rest)}
}

func (s *session) validate(faults *fault.List) {
	if s.api == nil {
		faults.Addf("the client must come from NewClient")
	}
}

// run is converge.Run, with the session's warnings in the report.
func (s *session) run(ctx context.Context, name string, resource converge.Resource, opts *ensure.Options) (ensure.Report, error) {
	report, err := converge.Run(ctx, name, resource, opts)
	if s.api != nil {
		report.Warnings = slices.Concat(report.Warnings, s.controllerWarnings, s.api.Warnings())
	}
	return report, err
}

func isDryRun(opts *ensure.Options) bool { return opts != nil && opts.DryRun }

// asWait makes a call outlast the API server's absence, once the server has let it in. A dry run never waits.
func asWait(ctx context.Context, opts *ensure.Options) context.Context {
	if isDryRun(opts) {
		return ctx
	}
	return retry.AsWait(ctx)
}

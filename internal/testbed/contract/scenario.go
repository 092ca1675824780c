package contract

import (
	"context"
	"maps"
	"slices"

	"github.com/ensure/ensure"
)

// Scenario is a call for which a World has been made ready.
type Scenario struct {
	Call func(context.Context, *ensure.Options) (ensure.Result, error)
	// Fails is the error that the call is meant to end in, if any.
	Fails error
	// Act means that the call is not idempotent, so is made again only if it had no effect.
	Act bool
	// Refusal, if set, is part of an error that the server gives to a write that it has carried out.
	Refusal string
	// Uncounted, if set, is part of the path of the writes that no report shows, such as those of a lock.
	Uncounted string

	client     any
	callAs     func(client any) Scenario // nil unless the scenario was made by Call
	waitsAfter int                       // answered requests; 0 unless the call is a wait
	writesThen bool                      // the wait begins only after the last write
	ownRivals  map[string]Rival
	exemptions []exemption
}

// Call binds one of the library's functions to its arguments.
func Call[Client, Spec any, R ensure.Result](f func(context.Context, Client, Spec, *ensure.Options) (R, error), client Client, spec Spec) Scenario {
	return Scenario{
		Call: func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
			return f(ctx, client, spec, opts)
		},
		client: client,
		callAs: func(other any) Scenario { return Call(f, other.(Client), spec) },
	}
}

// Failing returns s as a scenario that is meant to end in kind.
func (s Scenario) Failing(kind error) Scenario {
	s.Fails = kind
	return s
}

// Acting returns s as a scenario that is not idempotent.
func (s Scenario) Acting() Scenario {
	s.Act = true
	return s
}

// Waiting returns s as a wait or a drain, which must outlast any outage after its first answered request.
func (s Scenario) Waiting() Scenario { return s.WaitingAfter(1) }

// WaitingAfter is Waiting for a call that is under way only after several answered requests, such as
// a handshake and a first read.
func (s Scenario) WaitingAfter(requests int) Scenario {
	s.waitsAfter = requests
	return s
}

// WaitingAfterWrites returns s as a call that writes and then waits. It must outlast any outage after
// its last write has been answered.
func (s Scenario) WaitingAfterWrites() Scenario {
	s.waitsAfter, s.writesThen = 1, true
	return s
}

// isWaiting reports whether a call that has had this much traffic answered is in its wait.
func (s Scenario) isWaiting(answered progress, clean outcome) bool {
	return s.waitsAfter > 0 && answered.requests >= s.waitsAfter && (!s.writesThen || answered.writes >= clean.writes)
}

// Against returns s with one more rival. It replaces a rival of the sweep that has the same name.
func (s Scenario) Against(name string, rival Rival) Scenario {
	rivals := map[string]Rival{}
	maps.Copy(rivals, s.ownRivals)
	rivals[name] = rival
	s.ownRivals = rivals
	return s
}

// Exempt returns s with one check waived against the named rival. It is for a race that no client can
// win, because the server has no conditional write; the reason says which write.
func (s Scenario) Exempt(rival string, check Check, reason string) Scenario {
	s.exemptions = append(slices.Clone(s.exemptions), exemption{rival, check, reason})
	return s
}

package swarm

import (
	"context"
	"errors"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// UnlockSpec holds the key that unlocks a manager.
type UnlockSpec struct {
	_ [0]func()

	// Key is the swarm's unlock key. It is required.
	Key ensure.Secret
}

// Validate returns the [ensure.InvalidError] that [EnsureUnlocked] would return for s, or nil. It sends no request.
func (s UnlockSpec) Validate() error {
	var problems errs.Problems
	if !unlockKeyFormat.MatchString(trimmed(s.Key)) {
		problems.Add("key", "is not an unlock key, which has the form SWMKEY-1-<43 characters>")
	}
	return problems.Err()
}

// EnsureUnlocked unlocks a manager that has restarted under autolock. If the daemon is not locked, the result is
// [ensure.Unchanged]. A wrong key returns [ensure.ErrRefused].
//
// It does not wait for quorum, so managers that restarted together can be unlocked one after another.
func EnsureUnlocked(ctx context.Context, c *Client, spec UnlockSpec, opts *ensure.Options) (MembershipResult, error) {
	call := unlockCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.daemonCall(kindMembership), &call, opts)
	return membershipResult(report, call.local), err
}

// unlockLimit ends a request that the daemon would hold until the swarm has quorum. The key takes
// effect in well under a second.
const unlockLimit = 5 * time.Second

type unlockCall struct {
	client *Client
	spec   UnlockSpec

	local     localNode
	wasLocked bool
	waiting   retry.Stopwatch
}

func (u *unlockCall) Validate(problems *errs.Problems) {
	u.client.validateDaemon(problems)
	problems.Include("", u.spec.Validate())
}

func (u *unlockCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	if outcome := u.readState(ctx); !outcome.Succeeded() {
		return undecided(outcome)
	}
	if u.local.state != locked {
		return converge.Plan{}, nil
	}
	u.wasLocked = true
	return converge.Plan{Steps: []converge.Step{{
		Name: "SwarmUnlock", Action: ensure.Updated, Changes: []ensure.Change{stateChange(locked, "unlocked")},
		Withheld: trimmed(u.spec.Key), Write: u.unlock,
	}}}, nil
}

func (u *unlockCall) readState(ctx context.Context) converge.Outcome {
	read := u.client.local
	if u.wasLocked {
		read = u.client.confirmedLocal // its manager may be starting
	}
	local, err := read(ctx)
	if err != nil {
		u.waiting.Restart()
		return converge.Failed(err)
	}
	switch u.local = local; {
	case u.local.state == failed:
		return converge.Failed(u.local.refusal())
	case (u.local.state == pending || u.local.state == changing) && u.local.NodeID == "" && u.waiting.Under(unlockLimit):
		return converge.Waiting("the daemon is starting, and may yet turn out to be locked")
	default:
		return converge.Done()
	}
}

func (u *unlockCall) unlock(ctx context.Context) converge.Outcome {
	limited, cancel := context.WithTimeout(ctx, unlockLimit)
	defer cancel()
	key := trimmed(u.spec.Key)
	switch err := u.client.api.Unlock(limited, key); {
	case dockerapi.MessageContains(err, "invalid key provided"):
		return converge.Failed(errs.Refused("key: does not unlock this manager, which needs the previous key if it was down during a rotation: %w",
			errs.Redact(err, []string{key})))
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		return converge.Unclear(errors.New("the daemon has not answered"))
	default:
		return dockerapi.WriteOutcome(err, key)
	}
}

// Settle reads the ID and role, which a locked daemon does not show.
func (u *unlockCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if u.wasLocked {
		if outcome := u.readState(ctx); !outcome.Succeeded() {
			return outcome
		}
	}
	switch u.local.state {
	case locked:
		return converge.Failed(errs.Refused("the daemon is locked again; has it restarted?"))
	case leaderless:
		return converge.Done("the swarm has no quorum until more than half of its managers are up and unlocked")
	default:
		return converge.Done()
	}
}

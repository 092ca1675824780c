package swarm

import (
	"context"
	"errors"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// UnlockSpec holds what unlocks a manager.
type UnlockSpec struct {
	_ [0]func()

	// Key is the swarm's unlock key. It is required.
	Key ensure.Secret
}

// EnsureUnlocked unlocks a manager that has restarted under autolock. A daemon that is not locked is
// [ensure.Unchanged], and a wrong key is [ensure.ErrRefused].
//
// It does not wait for quorum, so managers that restarted together can be unlocked one after another.
func EnsureUnlocked(ctx context.Context, c *Client, spec UnlockSpec, opts *ensure.Options) (MembershipResult, error) {
	call := unlockCall{client: c, key: trimmed(spec.Key)}
	report, err := converge.Run(ctx, c.at(membershipResource), &call, opts)
	if call.local.state == leaderless {
		report.Warnings = append(report.Warnings, "the swarm has no quorum until more than half of its managers are up and unlocked")
	}
	return membershipResult(report, call.local), err
}

// unlockLimit ends a request that the daemon would hold until the swarm has quorum. The key takes
// effect in well under a second.
const unlockLimit = 5 * time.Second

type unlockCall struct {
	client *Client
	key    string

	local     localNode
	wasLocked bool
	waiting   retry.Patience
}

func (u *unlockCall) Validate(context.Context) error {
	var faults fault.List
	u.client.validate(&faults, "the client")
	if !unlockKeyFormat.MatchString(u.key) {
		faults.Addf("Key is not an unlock key, which has the form SWMKEY-1-<43 characters>")
	}
	return faults.Err(ensure.ErrInvalid)
}

func (u *unlockCall) Plan(ctx context.Context) (converge.Plan, error) {
	if err := u.look(ctx); err != nil || u.local.state != locked {
		return converge.Plan{}, err
	}
	u.wasLocked = true
	return converge.Plan{Steps: []converge.Step{{
		Name: "SwarmUnlock", Action: ensure.Updated, Changes: []ensure.Change{stateChange(locked, "unlocked")}, Write: u.unlock,
	}}}, nil
}

func (u *unlockCall) look(ctx context.Context) error {
	read := u.client.local
	if u.wasLocked {
		read = u.client.confirmedLocal // its manager may be starting
	}
	local, err := read(ctx)
	if err != nil {
		u.waiting.Renew()
		return err
	}
	switch u.local = local; {
	case u.local.state == failed:
		return u.local.refusal()
	case (u.local.state == pending || u.local.state == changing) && u.local.NodeID == "" && u.waiting.Lasts(unlockLimit):
		return retry.Pending("the daemon is starting, and may yet turn out to be locked")
	default:
		return nil
	}
}

func (u *unlockCall) unlock(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, unlockLimit)
	defer cancel()
	switch err := u.client.api.Unlock(limited, u.key); {
	case dockerapi.Says(err, "invalid key provided"):
		return fault.New(ensure.ErrRefused, "Key does not unlock this manager, which needs the previous key if it was away during a rotation: %w",
			fault.Redact(err, []string{u.key}))
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		return converge.Unclear(errors.New("the daemon has not answered"))
	default:
		return dockerapi.WriteFailure(err, u.key)
	}
}

// Settle learns the ID and role, which a locked daemon does not show.
func (u *unlockCall) Settle(ctx context.Context) error {
	if !u.wasLocked {
		return nil
	}
	if err := u.look(ctx); err != nil || u.local.state != locked {
		return err
	}
	return fault.New(ensure.ErrRefused, "the daemon is locked again; has it restarted?")
}

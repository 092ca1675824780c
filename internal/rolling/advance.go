package rolling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// advance is the write that moves a node's record to its next stage. The last such write also restores the
// node's availability, so that no node is ever done and still drained.
type advance[N any] struct {
	*turn[N]
	from, to stage

	next *record // in the latest plan that had a write
}

var errUndrained = errors.New("another writer has put the node back in service")

func (*advance[N]) Validate(*errs.Problems) {}

func (a *advance[N]) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	if a.to != draining {
		converge.BeginWait(ctx) // the node may be the server, or have restarted the server
	}
	switch node, err := a.fleet.Reread(ctx, a.node.Node); {
	case err != nil:
		return converge.Plan{}, err
	case node == nil:
		return converge.Plan{}, errs.Conflict("the node has been removed or replaced")
	default:
		a.node = newMember(*node, a.spec.ID)
	}

	switch node := a.node; {
	case node.unreadable != nil:
		return converge.Plan{}, errs.Refused("its %s %w", a.spec.Terms.Store, node.unreadable)
	case a.isMade(past):
		if !past.Sent() {
			a.next = nil
		}
		return converge.Plan{}, nil
	case node.stage != a.from, a.to == draining && node.isOut():
		return converge.Plan{}, errs.Conflict("another writer has changed its %s %s", a.spec.Terms.Store, RecordKey)
	}
	wait, err := a.obstacle(ctx)
	if err != nil {
		return converge.Plan{}, err
	}
	plan := a.write()
	if plan.Wait.Text = wait; wait != "" {
		plan.Steps, plan.Later = nil, plan.Steps
	}
	return plan, nil
}

func (a *advance[N]) isMade(past converge.History) bool {
	switch a.to {
	case draining:
		return a.node.stage != "" && !a.node.startsOver()
	case working: // a repeated Work needs the node's present boot
		return a.node.stage == working && past.Sent()
	default:
		return a.node.stage == a.to
	}
}

// obstacle says what must pass before the write, or returns "". A drain can take long, so the write that
// precedes the work checks the cluster again.
func (a *advance[N]) obstacle(ctx context.Context) (wait string, _ error) {
	if a.opts.DryRun {
		if a.to == draining {
			return a.node.Busy, nil
		}
		return "", nil
	}
	switch err := a.lock.doubt(); {
	case err != nil:
		return "", err
	case a.to == worked:
		return "", nil
	case a.node.Busy != "":
		return a.node.Busy, nil
	case a.to == done:
		return a.node.Down, nil
	case a.to == working && !a.node.Drained:
		return "", errs.Conflict("%w", errUndrained)
	case a.to == working && a.node.Manager:
		s, err := a.survey(ctx)
		return s.againstQuorum(s.away, a.node), err
	default:
		return "", nil
	}
}

func (a *advance[N]) write() (plan converge.Plan) {
	node, next, availability := a.node, a.node.record, a.node.Availability
	step := converge.Step{Name: "record " + string(a.to), Action: ensure.Updated, Versioned: true}
	switch a.to {
	case draining:
		next = record{Format: format, ID: a.spec.ID, Restore: node.Availability}
		if node.record.Stage != "" && !node.begun() {
			step.Changes = []ensure.Change{stageChange(node.record.ID, node.record.Stage, "")}
			step.Warnings = []string{fmt.Sprintf("the maintenance %q was left unfinished here, and its record is replaced", node.record.ID)}
		}
	case working:
		next.Boot = node.Boot
	default:
	}
	next.Stage, a.next = a.to, &next
	if next == node.record {
		return plan
	}

	values := map[string]string{RecordKey: encode(next)}
	if a.to == done {
		var forgotten []string
		values, forgotten = node.finished()
		for _, id := range forgotten {
			step.Changes = append(step.Changes, stageChange(id, done, ""))
			step.Warnings = append(step.Warnings, fmt.Sprintf("a node remembers %d IDs, so it has forgotten %q", mostDone, id))
		}
		availability = next.Restore
	}
	change := stageChange(a.spec.ID, node.stage, a.to)
	if node.stage == a.to {
		change.Before, change.After = encode(node.record), encode(next)
	}
	write := a.fleet.Edit(node.Node, values, availability)
	step.Changes, step.Write = slices.Concat(write.Changes, step.Changes, []ensure.Change{change}), write.Send
	return converge.Plan{Steps: []converge.Step{step}, Predict: write.Predict}
}

func stageChange(id string, before, after stage) ensure.Change {
	var action ensure.Action
	if before == "" {
		action = ensure.Created
	} else if after == "" {
		action = ensure.Removed
	}
	return ensure.Change{Path: "maintenance[" + id + "]", Action: cmp.Or(action, ensure.Updated), Before: string(before), After: string(after)}
}

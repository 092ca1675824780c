package rolling

import (
	"context"
	"slices"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// ending is how a turn ended.
type ending[N any] struct {
	turn *turn[N]
	err  error
}

// roll gives the wanted nodes their turns, as fast as the limits allow. After a failure it starts no further turn,
// and lets the turns that have been started run to their ends.
func (m *maintenance[N]) roll(ctx context.Context, group *converge.Group, wanted func(member[N]) bool) error {
	defer group.Wait()
	running, endings := map[string]bool{}, make(chan ending[N], min(m.spec.limit(), len(m.selected)))
	var failure error
	collect := func() {
		e := <-endings
		delete(running, e.turn.id)
		if failure = errs.Join(failure, e.err); e.err == nil {
			m.finished.Add(1)
			e.turn.tell(ctx, "done")
		}
	}

	for failure == nil {
		next, err := m.awaitNext(ctx, wanted, running)
		switch {
		case len(endings) > 0:
			collect() // the turn may have failed, and the survey is older than its end
		case err != nil:
			failure = err
		case next != nil:
			t, child := m.child(*next)
			m.turns, running[child.ID] = append(m.turns, t), true
			group.Start(ctx, child, func(err error) { endings <- ending[N]{t, err} })
			converge.BeginWait(ctx) // from now on, the work may restart the server
		case len(running) > 0:
			collect()
		default:
			return nil
		}
	}
	for len(running) > 0 {
		collect()
	}
	return failure
}

// awaitNext returns the next node to start. It returns nil if no node is due, or if a running turn must end first.
func (m *maintenance[N]) awaitNext(ctx context.Context, wanted func(member[N]) bool, running map[string]bool) (next *member[N], _ error) {
	if len(running) >= m.spec.limit() {
		return nil, nil
	}
	started := map[string]bool{} // a cached read may not show these nodes as done yet
	for _, t := range m.turns {
		started[t.id] = true
	}
	err := converge.Poll(ctx, func() converge.Outcome {
		s, err := m.survey(ctx)
		if err != nil {
			if len(running) > 0 {
				err = nil // the next read follows the end of a turn, which this read must not hold up
			}
			return converge.Failed(err)
		}
		m.latest = s
		due := slices.DeleteFunc(s.due(), func(node member[N]) bool { return started[node.ID] || !wanted(node) })
		var wait converge.Progress
		if next, wait.Text = s.next(due, running); len(running) > 0 {
			return converge.Done()
		}
		wait.Done, wait.Total = m.count()
		return converge.Outcome{Wait: wait}
	})
	return next, err
}

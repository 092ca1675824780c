package rolling_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/internal/rolling"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// native is a node's name and version.
type native struct {
	name    string
	version int
}

type node = rolling.Node[native]

// cluster is a Fleet in memory, for a test on a fake clock. A node whose name begins with "m" is a manager.
type cluster struct {
	mu          sync.Mutex
	nodes       map[string]node
	hold        rolling.Hold
	lockVersion int

	blocked map[string]bool // the nodes whose drain is refused
	away    bool            // the server is not responding
	// onWrite, if set, gets each write, which it may leave unsent.
	onWrite func(ctx context.Context, send func() converge.Outcome) converge.Outcome

	writes, lists int
	worked        []string // each call of Work
	mostDrained   int      // at one time
}

func inCluster(t *testing.T, names []string, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{nodes: map[string]node{}}
		for _, name := range names {
			c.add(name)
		}
		test(t, c)
	})
}

func (c *cluster) locked(act func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	act()
}

func (c *cluster) add(name string) {
	c.locked(func() {
		c.nodes[name] = node{Native: native{name: name}, ID: name, Name: name, Selected: true, Manager: name[0] == 'm', Availability: "active", InService: true}
	})
}

func (c *cluster) change(name string, edit func(*node)) { c.locked(func() { c.apply(name, edit) }) }

func (c *cluster) apply(name string, edit func(*node)) {
	c.nodes[name] = edited(c.nodes[name], edit)
	c.mostDrained = max(c.mostDrained, len(c.drainedNodes()))
}

func edited(n node, edit func(*node)) node {
	stored := map[string]string{}
	maps.Copy(stored, n.Stored)
	n.Stored = stored
	edit(&n)
	n.Native.version, n.InService, n.Drained = n.Native.version+1, n.Availability == "active", n.Availability == "drain"
	n.Silent = n.Down == "is down"
	return n
}

func (c *cluster) drainedNodes() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if c.nodes[name].Drained {
			names = append(names, name)
		}
	}
	return names
}

func (c *cluster) get(name string) (n node) {
	c.locked(func() { n = c.nodes[name] })
	return n
}

var errAway = errors.New("connection refused")

func (c *cluster) read(ctx context.Context, read func()) (err error) {
	c.locked(func() {
		if err = ctx.Err(); c.away {
			err = retry.Because(retry.ReadFailed, errAway)
		} else if err == nil {
			read()
		}
	})
	return err
}

// write calls apply, which reports whether what the caller read is still current.
func (c *cluster) write(ctx context.Context, apply func() bool) converge.Outcome {
	send := func() (outcome converge.Outcome) {
		c.locked(func() {
			switch c.writes++; {
			case ctx.Err() != nil:
				outcome = converge.Failed(ctx.Err())
			case c.away:
				outcome = converge.Retry(retry.WriteFailed, errAway)
			case !apply():
				outcome = converge.Retry(retry.Conflict, errors.New("out of sequence"))
			}
		})
		return outcome
	}
	if c.onWrite != nil {
		return c.onWrite(ctx, send)
	}
	return send()
}

func (c *cluster) Nodes(ctx context.Context) (nodes []node, _ error) {
	err := c.read(ctx, func() { c.lists, nodes = c.lists+1, slices.Collect(maps.Values(c.nodes)) })
	return nodes, err
}

func (c *cluster) Reread(ctx context.Context, old node) (found *node, _ error) {
	if n, ok := planned.Get[node](ctx, "", old.ID); ok {
		return n, nil
	}
	err := c.read(ctx, func() {
		if n, ok := c.nodes[old.ID]; ok {
			found = &n
		}
	})
	return found, err
}

func (c *cluster) Edit(n node, values map[string]string, availability string) (write rolling.Write) {
	edit := func(n *node) {
		maps.Copy(n.Stored, values)
		maps.DeleteFunc(n.Stored, func(_, value string) bool { return value == "" })
		n.Availability = availability
	}
	if availability != n.Availability {
		write.Changes = []ensure.Change{{Path: "availability", Action: ensure.Updated, Before: n.Availability, After: availability}}
	}
	write.Predict = func(ctx context.Context) { planned.Put(ctx, "", n.ID, new(edited(n, edit))) }
	write.Send = func(ctx context.Context) converge.Outcome {
		return c.write(ctx, func() bool {
			current := c.nodes[n.ID].Native == n.Native
			if current {
				c.apply(n.ID, edit)
			}
			return current
		})
	}
	return write
}

// planner is a call on a node, which plans from the node's latest state.
type planner struct {
	*cluster
	node node
	plan func(node) (converge.Plan, error)
}

func (planner) Validate(*errs.Problems) {}

func (p planner) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	converge.BeginWait(ctx)
	n, err := p.Reread(ctx, p.node)
	if err != nil || n == nil {
		return converge.Plan{}, err
	}
	return p.plan(*n)
}

func (c *cluster) Drain(ctx context.Context, n node, opts *ensure.Options) (ensure.Report, error) {
	return converge.Run(ctx, converge.Call{Kind: "node", Name: n.Name}, planner{c, n, func(n node) (plan converge.Plan, _ error) {
		if c.blocked[n.Name] {
			return plan, errs.Refused("a task fits no other node")
		}
		if write := c.Edit(n, nil, "drain"); !n.Drained {
			plan = converge.Plan{Steps: []converge.Step{{Name: "drain", Action: ensure.Updated, Changes: write.Changes, Write: write.Send}}, Predict: write.Predict}
		}
		return plan, nil
	}}, opts)
}

func (c *cluster) AwaitReturn(ctx context.Context, n node, _ string, opts *ensure.Options) (ensure.Report, error) {
	return converge.Run(ctx, converge.Call{Kind: "node", Name: n.Name}, planner{c, n, func(n node) (converge.Plan, error) {
		return converge.Plan{Wait: converge.Progress{Text: n.Down}}, nil
	}}, opts)
}

func (c *cluster) ReadLock(ctx context.Context) (hold rolling.Hold, _ rolling.WriteLock, _ error) {
	var version int
	err := c.read(ctx, func() { hold, version = c.hold, c.lockVersion })
	return hold, func(ctx context.Context, next rolling.Hold) converge.Outcome {
		return c.write(ctx, func() bool {
			current := version == c.lockVersion
			if current {
				c.hold, c.lockVersion = next, version+1
			}
			return current
		})
	}, err
}

type spec = rolling.Spec[native]

// maintain gives the spec an ID if it has none, and a Work that takes a second and then calls the spec's own.
func (c *cluster) maintain(ctx context.Context, s spec, opts *ensure.Options) (rolling.Result, error) {
	work := s.Work
	s.ID, s.Terms = cmp.Or(s.ID, "patch"), rolling.Terms{NodeKind: "node", Manager: "manager", Store: "label", Restore: "make it active"}
	s.Work = func(ctx context.Context, n native) error {
		c.locked(func() { c.worked = append(c.worked, n.name) })
		if !c.get(n.name).Drained {
			return errors.New("Work was called on a node that is not drained")
		}
		if time.Sleep(time.Second); work == nil {
			return nil
		}
		return work(ctx, n)
	}
	return rolling.Run(ctx, converge.Call{Kind: "maintenance", Name: s.ID}, c, s, s.Validate, opts)
}

func (c *cluster) mustMaintain(t *testing.T, s spec) rolling.Result {
	t.Helper()
	result, err := c.maintain(t.Context(), s, nil)
	require.NoError(t, err)
	return result
}

var dryRun = &ensure.Options{DryRun: true}

// refused requires the same refusal of a dry run and a real run, with no write.
func (c *cluster) refused(t *testing.T, s spec, texts ...string) {
	t.Helper()
	before := c.writes
	for _, opts := range []*ensure.Options{dryRun, nil} {
		_, err := c.maintain(t.Context(), s, opts)
		require.ErrorIs(t, err, ensure.ErrRefused)
		for _, text := range texts {
			require.ErrorContains(t, err, text)
		}
	}
	require.Equal(t, before, c.writes)
}

func down(n *node) { n.Down = "is down" }
func up(n *node)   { n.Down = "" }

// failOn returns a Work that fails on one node.
func failOn(name string) func(context.Context, native) error {
	return func(_ context.Context, n native) error {
		if n.name == name {
			return errWork
		}
		return nil
	}
}

var errWork = errors.New("apt failed")

package openshift_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
)

func TestMaintenanceCutOffAtEveryWrite(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2} {
		cuts := cutOffAtEveryWrite(func(test func(*cluster)) { onFake(t, test) }, 3, limit)
		assert.Equal(t, 2*(1+3*6-1+1), cuts, "the lock, six writes a node but one cordon, and the release")
	}
}

// cutOffAtEveryWrite ends a maintenance just before and just after each of its writes in turn, and then calls
// again. It returns the number of cuts.
func cutOffAtEveryWrite(stage func(func(*cluster)), nodes, limit int) (cuts int) {
	for cut := true; cut; {
		cut = false
		stage(func(c *cluster) {
			p := c.newPool(nodes)
			cordoned := p.names[nodes-1]
			p.patch(cordoned, `{"spec": {"unschedulable": true}}`)
			spec := p.spec()
			spec.MaxUnavailable = limit
			if cut = p.cutOff(spec, cuts/2+1, cuts%2 == 1); !cut {
				return
			}
			cuts++

			unrecorded := map[string]int{}
			for _, name := range p.namesOf(func(node corev1.Node) bool { return strings.Contains(node.Annotations[recordKey], `"working"`) }) {
				unrecorded[name] = p.timesWorked(name)
			}
			if c.fake == nil {
				c.try(http.MethodDelete, lockPath, "") // in place of waiting for the lock to expire
			}
			held, finished := c.exists(lockPath), !p.maintain(spec).Changed()
			if held && finished {
				c.do(http.MethodDelete, lockPath, "") // a call with no work leaves the lock alone
			}
			p.requireDone(cordoned)
			for _, name := range p.names {
				assert.Equal(c, 1+unrecorded[name], p.timesWorked(name), "cut %d, %s", cuts, name)
			}
			assert.LessOrEqual(c, p.mostAtOnce, limit+1)
		})
	}
	return cuts
}

// cutOff ends the call's context at its nth write that is not a renewal of the lock. It reports whether there was such a write.
func (p *pool) cutOff(spec openshift.MaintenanceSpec, n int, afterActing bool) bool {
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	var mu sync.Mutex // no write reaches the server after the cut
	writes, ended := 0, false
	for _, method := range []string{"POST", "PATCH", "DELETE"} {
		p.on(method, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			if r.Method != http.MethodPatch || r.URL.Path != lockPath {
				writes++
			}
			if err != nil || ended || writes > n {
				panic(http.ErrAbortHandler)
			} else if writes < n {
				reply := p.try(r.Method, r.URL.Path, string(body))
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(reply.Code)
				_, _ = reply.Body.WriteTo(w)
				return
			}
			if afterActing {
				p.try(r.Method, r.URL.Path, string(body))
			}
			cancel()
			panic(http.ErrAbortHandler)
		})
	}
	_, err := openshift.EnsureMaintained(ctx, p.client, spec, nil)
	if err != nil {
		require.ErrorIs(p, err, context.Canceled)
	}
	mu.Lock()
	defer mu.Unlock()
	next := newCluster(p.T, p.server) // the next caller has a client of its own, and no hooks
	next.name, p.cluster, ended = p.name, next, true
	return writes >= n
}

func TestTwoMaintenancesAtOnce(t *testing.T) {
	t.Parallel()
	for range 20 {
		onFake(t, twoCallers)
	}
}

func twoCallers(c *cluster) {
	p := c.newPool(4)
	spec, refusal := p.spec(), make(chan struct{})
	spec.MaxUnavailable = 2
	spec.Work = func(ctx context.Context, node *corev1.Node) error {
		select {
		case <-refusal:
		case <-time.After(time.Minute):
		}
		return p.reboot(ctx, node)
	}
	var callers sync.WaitGroup
	var refusals atomic.Int32
	for range 2 {
		callers.Go(func() {
			_, err := openshift.EnsureMaintained(c.Context(), c.clientAs(""), spec, nil)
			if errors.Is(err, ensure.ErrRefused) && refusals.Add(1) == 1 {
				assert.Contains(c, err.Error(), "another maintenance is running")
				close(refusal)
			} else {
				assert.NoError(c, err)
			}
		})
	}
	callers.Wait()
	p.requireDone()
	assert.EqualValues(c, 1, refusals.Load())
	assert.ElementsMatch(c, p.names, p.worked)
	assert.LessOrEqual(c, p.mostAtOnce, 2)
}

// The lock is one for the whole cluster, so this scenario cannot share the real server.
func TestFaultsInAMaintenance(t *testing.T) {
	t.Parallel()
	const firstDrainRead = 11 // after the list, the lock, the check and the first record
	s := sweep(onFake)
	s.Scenarios = map[string]func(world) contract.Scenario{"maintain a node": func(w world) contract.Scenario {
		w.busy()
		w.createNode("other")
		w.do(http.MethodPatch, w.nodePath(), `{"metadata": {"labels": {"pool": "a"}}}`)
		scenario := contract.Call(openshift.EnsureMaintained, w.proxied, openshift.MaintenanceSpec{
			ID: "kernel", Selector: "pool=a", Work: func(context.Context, *corev1.Node) error { return nil },
		}).WaitingAfter(firstDrainRead)
		scenario.Uncounted = "/leases"
		return scenario.Against("evict a pod", w.deletePod("web"))
	}}
	s.Run(t)
}

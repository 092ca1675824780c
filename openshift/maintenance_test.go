package openshift_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

const asControlPlane = `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`

func TestMaintenanceContract(t *testing.T) { onFake(t, maintenanceContract) }

func maintenanceContract(c *cluster) {
	p := c.newPool(3)
	p.patch(p.names[1], `{"spec": {"unschedulable": true}}`)
	contract.Resource[openshift.MaintenanceSpec, openshift.MaintenanceResult]{
		Spec: func() openshift.MaintenanceSpec {
			spec := p.spec()
			spec.Work = nil // functions cannot be compared
			return spec
		},
		Ensure: func(ctx context.Context, spec openshift.MaintenanceSpec, opts *ensure.Options) (openshift.MaintenanceResult, error) {
			spec.Work = p.reboot
			return openshift.EnsureMaintained(ctx, c.client, spec, opts)
		},
		Writes: c.writes,
	}.RunOnce(c.T, ensure.Updated)
	p.requireDone(p.names[1])
	assert.Equal(c, p.names, p.worked)
	assert.Equal(c, p.names, p.maintain(p.spec()).AlreadyDone)
}

// Every later release must read what this test shows.
func TestStoredFormatOfAMaintenance(t *testing.T) {
	withPool(t, 2, func(p *pool) {
		p.patch(p.names[1], `{"spec": {"unschedulable": true}, "metadata": {"annotations": {"ensure.maintenance.done": "[\"older\"]"}}}`)
		spec := p.spec()
		var lease coordinationv1.Lease
		spec.Work = func(ctx context.Context, node *corev1.Node) error {
			lease = get[coordinationv1.Lease](p.cluster, lockPath)
			return p.reboot(ctx, node)
		}
		p.fake.ResetCalls()
		p.maintain(spec)

		var written []string
		for _, call := range p.fake.Calls() {
			var patch struct {
				Metadata struct{ Annotations map[string]*string }
			}
			if call.Operation == "patch nodes" && json.Unmarshal(call.Input, &patch) == nil && patch.Metadata.Annotations != nil {
				written = append(written, strings.ReplaceAll(string(must(json.Marshal(patch.Metadata.Annotations))), `\"`, "'"))
			}
		}
		assert.Equal(p, []string{
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'draining','restore':'schedulable'}"}`,
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'working','restore':'schedulable','boot':'1'}"}`,
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'worked','restore':'schedulable','boot':'1'}"}`,
			`{"ensure.maintenance":null,"ensure.maintenance.done":"['kernel']"}`,
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'draining','restore':'cordoned'}"}`,
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'working','restore':'cordoned','boot':'1'}"}`,
			`{"ensure.maintenance":"{'format':1,'id':'kernel','stage':'worked','restore':'cordoned','boot':'1'}"}`,
			`{"ensure.maintenance":null,"ensure.maintenance.done":"['older','kernel']"}`,
		}, written)
		assert.Regexp(p, `^\{"holderIdentity":"kernel on \S*, process \d+, call \w{8}","leaseDurationSeconds":15,"renewTime":"2000-01-01T00:00:00.000000Z"\}$`,
			string(must(json.Marshal(lease.Spec))))
	})
}

func TestMaintenanceTakesTheControlPlaneLastAndAlone(t *testing.T) {
	withPool(t, 6, func(p *pool) {
		for _, name := range p.names[:3] {
			p.patch(name, asControlPlane)
			p.patch(name, `{"metadata": {"annotations": {"machine.openshift.io/machine": "a/b"}}}`)
		}
		spec := p.spec()
		spec.MaxUnavailable = 3
		spec.Work = func(ctx context.Context, node *corev1.Node) error {
			time.Sleep(time.Second)
			if _, controls := node.Labels["node-role.kubernetes.io/control-plane"]; controls {
				assert.Len(p, p.cordoned(), 1)
				defer p.fake.Restart(40 * time.Second)
			}
			clear(node.Annotations) // Work has a copy
			return p.reboot(ctx, node)
		}
		result := once(p.cluster, openshift.EnsureMaintained, spec, ensure.Updated)
		p.requireDone()
		assert.Equal(p, append(p.names[3:], p.names[:3]...), result.Maintained)
		assert.Equal(p, 3, p.mostAtOnce)
		assert.Empty(p, result.Warnings)
	})
}

func TestAControlPlaneNodeIsBackOnlyWithItsEtcd(t *testing.T) {
	withPool(t, 3, func(p *pool) {
		for _, name := range p.names {
			p.patch(name, asControlPlane)
		}
		etcd := "etcd-" + p.names[0]
		p.addPod(etcd, on(p.names[0]), static, func(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse })
		spec := p.spec()
		spec.Work = func(_ context.Context, node *corev1.Node) error {
			p.boot(node.Name, corev1.ConditionTrue, "2")
			return nil
		}
		result, err := openshift.EnsureMaintained(p.Context(), p.client, spec, nil)
		require.ErrorIs(p, err, context.DeadlineExceeded)
		require.ErrorContains(p, err, etcd+" is not Ready")
		assert.Equal(p, p.names[1:], result.Remaining)

		time.AfterFunc(time.Minute, func() {
			p.do(http.MethodPatch, p.podPath(etcd)+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
		})
		p.maintain(spec)
		p.requireDone()
	})
}

func TestMaintenanceRefusals(t *testing.T) {
	for text, prepare := range map[string]func(*pool){
		"set Force to lose them": func(p *pool) { p.addPod("bare", unmanaged, on(p.names[2])) },
		"reports no boot ID":     func(p *pool) { p.boot(p.names[2], corev1.ConditionTrue, "") },
		"is not Ready":           func(p *pool) { p.boot(p.names[2], corev1.ConditionUnknown, "1") },
		"Degraded (the disk":     func(p *pool) { p.machineConfig(p.names[2], "Degraded", "old") },
		"set BreakQuorum":        func(p *pool) { p.patch(p.names[1], asControlPlane); p.patch(p.names[2], asControlPlane) },
		"is being deleted": func(p *pool) {
			p.patch(p.names[2], `{"metadata": {"finalizers": ["example.com/hold"]}}`)
			p.do(http.MethodDelete, "/api/v1/nodes/"+p.names[2], "")
		},
	} {
		withPool(t, 3, func(p *pool) {
			prepare(p)
			refused(p.cluster, openshift.EnsureMaintained, p.spec(), ensure.ErrRefused, text)
		})
	}
}

func TestMaintenanceOfASingleNodeNeedsConsent(t *testing.T) {
	withPool(t, 1, func(p *pool) {
		spec := p.spec()
		refused(p.cluster, openshift.EnsureMaintained, spec, ensure.ErrRefused, "single-node cluster")
		spec.BreakQuorum = true
		spec.Work = func(ctx context.Context, node *corev1.Node) error {
			defer p.fake.Restart(5 * time.Minute)
			return p.reboot(ctx, node)
		}
		twice(p.cluster, openshift.EnsureMaintained, spec, ensure.Updated)
		p.requireDone()
		assert.Len(p, p.worked, 1)
	})
}

func TestMaintenanceWaitsOutAMachineConfigUpdate(t *testing.T) {
	withPool(t, 2, func(p *pool) {
		update := func(node string) {
			p.machineConfig(node, "Working", "old")
			p.patch(node, `{"spec": {"unschedulable": true}}`)
			time.AfterFunc(2*time.Minute, func() {
				p.patch(node, `{"spec": {"unschedulable": false}}`)
				p.machineConfig(node, "Done", "new")
			})
		}
		update(p.names[1])
		start, spec := time.Now(), p.spec()
		var minutes []int
		spec.Work = func(ctx context.Context, node *corev1.Node) error {
			if minutes = append(minutes, int(time.Since(start).Minutes())); node.Name == p.names[0] {
				defer update(node.Name)
			}
			return p.reboot(ctx, node)
		}
		p.maintain(spec)
		p.requireDone() // the operator's cordon is not restored
		assert.Equal(p, []int{2, 4}, minutes)
		assert.Equal(p, 1, p.mostAtOnce)
	})
}

func TestFailedTurnStaysCordonedUntilTheNextCall(t *testing.T) {
	broken := errors.New("no route to host")
	for text, test := range map[string]struct {
		work error
		want error
	}{"its work failed": {broken, broken}, "has not reported a new boot ID": {nil, context.DeadlineExceeded}} {
		withPool(t, 3, func(p *pool) {
			spec := p.spec()
			spec.ReturnTimeout = time.Minute
			spec.Work = func(ctx context.Context, node *corev1.Node) error {
				if node.Name == p.names[1] {
					return test.work
				}
				return p.reboot(ctx, node)
			}
			start := time.Now()
			result, err := openshift.EnsureMaintained(p.Context(), p.client, spec, nil)
			require.ErrorIs(p, err, test.want)
			require.ErrorContains(p, err, text)
			assert.Less(p, time.Since(start), 2*time.Minute)
			assert.Equal(p, [][]string{p.names[:1], p.names[1:2], p.names[2:]}, [][]string{result.Maintained, result.Unfinished, result.Remaining})
			assert.Equal(p, p.names[1:2], p.cordoned())

			p.boot(p.names[1], corev1.ConditionTrue, "by hand")
			assert.Equal(p, p.names[1:], p.maintain(p.spec()).Maintained)
			p.requireDone()
		})
	}
}

func TestMaintenanceSparesANodeThatReplacesAnother(t *testing.T) {
	withPool(t, 2, func(p *pool) {
		_, err := openshift.EnsureMaintained(p.Context(), p.client, p.spec(), whenWaiting(func(status string) {
			if strings.HasSuffix(status, p.names[0]+": draining") {
				p.do(http.MethodDelete, "/api/v1/nodes/"+p.names[0], "")
				p.createNode(p.names[0])
			}
		}))
		require.ErrorIs(p, err, ensure.ErrConflict)
		assert.False(p, get[corev1.Node](p.cluster, "/api/v1/nodes/"+p.names[0]).Spec.Unschedulable)
	})
}

func TestWithoutRebootsTheKubeletMustRenewItsLease(t *testing.T) {
	withPool(t, 2, func(p *pool) {
		renew := func() {
			require.NoError(p, p.fake.Put(&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: p.names[0]},
				Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
			}))
		}
		renew() // the other node has no Lease
		start, spec := time.Now(), p.spec()
		spec.Reboots, spec.Work = false, func(context.Context, *corev1.Node) error { return nil }
		time.AfterFunc(30*time.Second, renew)
		assert.Empty(p, p.maintain(spec).Warnings)
		assert.WithinRange(p, time.Now(), start.Add(30*time.Second), start.Add(35*time.Second))

		for _, name := range p.names {
			p.on("GET /leases/"+name, failWith(http.StatusForbidden, "forbidden"))
		}
		spec.ID = "without the right"
		warnings := p.maintain(spec).Warnings
		require.Len(p, warnings, 1)
		assert.Contains(p, warnings[0], "allow get on the leases in kube-node-lease")
	})
}

func TestPlanOfAMaintenanceSeesEarlierCalls(t *testing.T) {
	withPool(t, 3, func(p *pool) {
		summary, err := batch.Run(p.Context(), []batch.Call{
			batch.New("remove", openshift.RemoveNode, p.client, openshift.NodeRemoval{Name: p.names[0], Force: true}),
			batch.New("deselect", openshift.EnsureNode, p.client, openshift.NodeSpec{Name: p.names[1], RemoveLabels: []string{"pool"}}),
			batch.New("drain", openshift.EnsureDrained, p.client, openshift.DrainSpec{Node: p.names[2]}),
			batch.New("maintain", openshift.EnsureMaintained, p.client, p.spec()).After("remove", "deselect", "drain"),
		}, &batch.Options{DryRun: true})
		require.NoError(p, err)
		assert.Equal(p, strings.TrimSpace(strings.Repeat("nodes["+p.names[2]+"].maintenance[kernel] ", 4)), paths(summary.Outcomes[3].Report))
	})
}

func TestUnchangedMaintenanceOfManyNodes(t *testing.T) { onFake(t, finishedRunOverManyNodes) }

func finishedRunOverManyNodes(c *cluster) {
	const nodes = 2000
	c.createMany("/api/v1/nodes", nodes, func(i int) any {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("worker-", i), Labels: texts{"many": ""}, Annotations: texts{doneKey: `["kernel"]`}}}
	})
	spec := c.newPool(0).spec()
	spec.Selector = "many"
	pages := (len(get[corev1.NodeList](c, "/api/v1/nodes").Items) + 499) / 500
	require.LessOrEqual(c, pages, 6)
	assert.Len(c, c.sent(func() {
		result := must(openshift.EnsureMaintained(c.Context(), c.client, spec, nil))
		assert.False(c, result.Changed())
		assert.Len(c, result.AlreadyDone, nodes)
	}), pages)
}

func TestMaintenanceListsTheNodesTwice(t *testing.T) {
	withPool(t, 20, func(p *pool) {
		var lists atomic.Int32
		p.on("GET /nodes", func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("fieldSelector") {
				lists.Add(1)
			}
			p.server.ServeHTTP(w, r)
		})
		p.maintain(p.spec())
		assert.EqualValues(p, 2, lists.Load())
	})
}

// The watch hides that a node has gone down during the first node's turn.
func TestMaintenanceDoesNotTrustAWatchThatLags(t *testing.T) {
	withPool(t, 3, func(p *pool) {
		p.on("WATCH /nodes", silentWatch)
		spec := p.spec()
		spec.Work = func(ctx context.Context, node *corev1.Node) error {
			p.boot(p.names[2], corev1.ConditionFalse, "1")
			return p.reboot(ctx, node)
		}
		_, err := openshift.EnsureMaintained(p.within(time.Minute), p.client, spec, nil)
		require.ErrorContains(p, err, p.names[2]+" is not Ready")
		assert.Equal(p, p.names[:1], p.worked)
	})
}

func TestMaintenanceWithoutWatches(t *testing.T) {
	withPool(t, 3, func(p *pool) {
		for _, resource := range []string{"nodes", "pods"} {
			p.fake.Inject(openshifttest.Fault{Operation: "watch " + resource, Status: http.StatusForbidden, Times: -1})
		}
		assert.Empty(p, p.maintain(p.spec()).Warnings)
		p.requireDone()
	})
}

func TestInvalidMaintenance(t *testing.T) {
	onFake(t, func(c *cluster) {
		spec := openshift.MaintenanceSpec{
			Selector: "a in", MaxUnavailable: -1, ReturnTimeout: 30,
			Drain: openshift.DrainSpec{Node: "a", PodSelector: "=", GracePeriod: new(-time.Second), SkipWaitForDeleteTimeout: 60, Timeout: 5},
		}
		assert.Empty(c, c.sent(func() {
			refused(c, openshift.EnsureMaintained, spec, ensure.ErrInvalid, "id:", "selector:", "maxUnavailable:", "work:", "returnTimeout:",
				"drain.node:", "drain.podSelector:", "drain.gracePeriod:", "drain.skipWaitForDeleteTimeout:", "drain.timeout:")
		}))
	})
}

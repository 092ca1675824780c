package openshift_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func noSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

func internalIPs(ips ...string) (addresses []corev1.NodeAddress) {
	for _, ip := range ips {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	return addresses
}

func TestContract(t *testing.T) {
	t.Parallel()
	run := func(c *cluster) {
		contract.Resource[openshift.NodeSpec, openshift.NodeResult]{
			Spec: func() openshift.NodeSpec {
				return openshift.NodeSpec{
					Name: strings.ToUpper(c.name), HostIP: "192.0.2.1", CPU: "2", Memory: "1024Mi", Capacity: map[string]string{"example.com/gpu": "1"},
					Labels: map[string]string{"zone": "a"}, Annotations: map[string]string{"note": "é \"x\"\n"},
					Taints: []corev1.Taint{noSchedule("mine")}, Unschedulable: new(false), PodCIDRs: []string{"10.1.0.0/24"}, ProviderID: "metal://1",
				}
			},
			Drifted: func() openshift.NodeSpec {
				return openshift.NodeSpec{
					Name: c.name, Addresses: internalIPs("192.0.2.9"), CPU: "4", RemoveResources: []string{"example.com/gpu"},
					RemoveLabels: []string{"zone"}, RemoveAnnotations: []string{"note"}, RemoveTaints: []corev1.Taint{{Key: "mine"}}, Unschedulable: new(true),
				}
			},
			Ensure: func(ctx context.Context, spec openshift.NodeSpec, opts *ensure.Options) (openshift.NodeResult, error) {
				return openshift.EnsureNode(ctx, c.client, spec, opts)
			},
			Remove: func(ctx context.Context, opts *ensure.Options) (openshift.NodeResult, error) {
				return openshift.RemoveNode(ctx, c.client, openshift.NodeRemoval{Name: c.name}, opts)
			},
			Writes: c.writes,
		}.Run(c.T)
	}
	// The suite has subtests, which a fake clock does not allow.
	t.Run("fake", func(t *testing.T) {
		server := openshifttest.NewServer()
		defer server.Close()
		run(newCluster(t, server))
	})
	if onRealServer != nil {
		t.Run("real", func(t *testing.T) { onRealServer(t, run) })
	}
}

func TestRegistrationDefaultsToThisMachine(t *testing.T) {
	cpus, err := cpu.Counts(true)
	require.NoError(t, err)
	memory, err := mem.VirtualMemory()
	require.NoError(t, err)
	everywhere(t, func(c *cluster) {
		spec := openshift.NodeSpec{Name: c.name, HostIP: "192.0.2.1"}
		planned, err := openshift.EnsureNode(c.Context(), c.client, spec, dryRun)
		require.NoError(c, err)
		result := twice(c, openshift.EnsureNode, spec, ensure.Created)
		for _, node := range []*corev1.Node{planned.Node, result.Node, new(c.node())} {
			assert.EqualValues(c, cpus, node.Status.Capacity.Cpu().Value())
			assert.InEpsilon(c, 0.8*float64(memory.Total), node.Status.Allocatable.Memory().Value(), 0.01)
			assert.Equal(c, internalIPs("192.0.2.1"), node.Status.Addresses)
		}
		assert.Equal(c, []string{"the capacity of [cpu memory] was taken from the machine that runs this program, whose host name is not the node's name; set CPU and Memory"}, result.Warnings)

		c.createNode("bare." + c.name)
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: "bare." + c.name}, ensure.Unchanged)
		assert.Empty(c, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: "given." + c.name, CPU: "1", Memory: "1G"}, ensure.Created).Warnings)
	})
}

func TestOwnHostDrawsNoWarning(t *testing.T) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	onFake(t, func(c *cluster) {
		result, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: hostname + ".example.com"}, dryRun)
		if !strings.Contains(hostname, "_") { // no node can be named after such a host
			require.NoError(c, err)
		}
		assert.Empty(c, result.Warnings)
	})
}

func TestOtherOwnersSurviveARace(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.createNode(c.name)
		c.before("PATCH "+c.name, func() {
			c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"labels": {"theirs": "1"}},
				"spec": {"taints": [{"key": "mine", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}, {"key": "other", "effect": "NoSchedule"}]}}`)
		})
		spec := openshift.NodeSpec{Name: c.name, Labels: map[string]string{"mine": "1"}, Taints: []corev1.Taint{noSchedule("mine")}}
		assert.Equal(c, "labels[mine] taints[mine:NoSchedule]", paths(twice(c, openshift.EnsureNode, spec, ensure.Updated).Report))
		assert.Equal(c, []string{"mine:NoExecute", "other:NoSchedule", "mine:NoSchedule"}, ownTaints(c.node()))
		assert.Equal(c, map[string]string{"mine": "1", "theirs": "1"}, c.node().Labels)

		spec = openshift.NodeSpec{
			Name: c.name, Taints: []corev1.Taint{{Key: "mine", Value: "v", Effect: corev1.TaintEffectNoExecute}}, RemoveTaints: []corev1.Taint{noSchedule("mine")},
		}
		assert.Contains(c, twice(c, openshift.EnsureNode, spec, ensure.Updated).Warnings[0], "evicts the pods")
		assert.Equal(c, []string{"mine=v:NoExecute", "other:NoSchedule"}, ownTaints(c.node()))
		assert.Equal(c, 2026, c.node().Spec.Taints[0].TimeAdded.UTC().Year())
	})
}

func TestConcurrentTaintsAllLand(t *testing.T) {
	everywhere(t, func(c *cluster) {
		var want []string
		var callers sync.WaitGroup
		for i := range 32 {
			taint, client := noSchedule("caller-"+strconv.Itoa(i)), c.clientAs("")
			want = append(want, taint.ToString())
			callers.Go(func() {
				result, err := openshift.EnsureNode(c.Context(), client, openshift.NodeSpec{Name: c.name, Taints: []corev1.Taint{taint}}, nil)
				assert.True(c, result.Changed())
				assert.NoError(c, err)
			})
		}
		callers.Wait()
		assert.ElementsMatch(c, want, ownTaints(c.node()))
	})
}

func TestAddresses(t *testing.T) {
	everywhere(t, func(c *cluster) {
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Addresses: internalIPs("192.0.2.1", "2001:db8::1")}, ensure.Created)
		for _, step := range []struct {
			spec openshift.NodeSpec
			want []corev1.NodeAddress
		}{
			{openshift.NodeSpec{Addresses: internalIPs("192.0.2.9", "2001:db8::9")}, internalIPs("192.0.2.9", "2001:db8::9")},
			{openshift.NodeSpec{Addresses: internalIPs("2001:db8::9", "192.0.2.9")}, internalIPs("2001:db8::9", "192.0.2.9")},
			{openshift.NodeSpec{HostIP: "192.0.2.5"}, internalIPs("2001:db8::9", "192.0.2.5")},
			{openshift.NodeSpec{Addresses: []corev1.NodeAddress{}}, nil},
			{openshift.NodeSpec{HostIP: "2001:DB8:0::7"}, internalIPs("2001:db8::7")},
		} {
			step.spec.Name = c.name
			twice(c, openshift.EnsureNode, step.spec, ensure.Updated)
			assert.Equal(c, step.want, c.node().Status.Addresses)
		}
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Addresses: internalIPs("2001:0DB8::7")}, ensure.Unchanged)
	})
}

func TestRepeatedAddressesCanBeRepaired(t *testing.T) {
	everywhere(t, func(c *cluster) {
		damaged := corev1.Node{Status: corev1.NodeStatus{Addresses: internalIPs("192.0.2.1", "192.0.2.1")}}
		damaged.Name = c.name
		c.do(http.MethodPost, "/api/v1/nodes", damaged)
		spec := openshift.NodeSpec{Name: c.name, Labels: map[string]string{"a": "b"}}
		_, err := openshift.EnsureNode(c.Context(), c.client, spec, nil)
		require.ErrorIs(c, err, ensure.ErrInvalid)
		require.ErrorContains(c, err, "status.addresses")
		require.ErrorAs(c, err, new(*ensure.InvalidError))
		spec.Addresses = internalIPs("192.0.2.1")
		twice(c, openshift.EnsureNode, spec, ensure.Updated)
	})
}

func TestCapacity(t *testing.T) {
	everywhere(t, func(c *cluster) {
		twice(c, openshift.EnsureNode, openshift.NodeSpec{
			Name: c.name, CPU: "0.5", Memory: "1073741824", Capacity: map[string]string{"ephemeral-storage": "0.1Gi", "tiny": "0.0001"},
			Allocatable: map[string]string{"memory": "900Mi"},
		}, ensure.Created)
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "500m", Memory: "1Gi"}, ensure.Unchanged)

		result := twice(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "4000m", Memory: "1024Mi"}, ensure.Updated)
		assert.Equal(c, []ensure.Change{
			{Path: "allocatable[cpu]", Action: ensure.Updated, Before: "500m", After: "4"},
			{Path: "capacity[cpu]", Action: ensure.Updated, Before: "500m", After: "4"},
		}, result.Changes)
		twice(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "8", Allocatable: map[string]string{"cpu": "4"}}, ensure.Updated)
		status := c.node().Status
		assert.Equal(c, "8 4 1073741824 900Mi", fmt.Sprint(status.Capacity.Cpu(), status.Allocatable.Cpu(), status.Capacity.Memory(), status.Allocatable.Memory()))
	})
}

func TestKubeletKeepsWhatItOwns(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		spec := openshift.NodeSpec{
			Name: c.name, CPU: "4", Memory: "32768Mi", HostIP: "192.0.2.9", Allocatable: map[string]string{"pods": "10"},
			Labels: map[string]string{corev1.LabelOSStable: "plan9"},
		}
		warnings := once(c, openshift.EnsureNode, spec, ensure.Unchanged).Warnings
		require.Len(c, warnings, 4)
		assert.Contains(c, warnings[3], "the kubelet owns capacity[cpu], so it stays 8 instead of 4")

		spec.Capacity = map[string]string{"example.com/gpu": "2"}
		assert.Equal(c, "capacity[example.com/gpu]", paths(twice(c, openshift.EnsureNode, spec, ensure.Updated).Report))
	})
}

func TestFieldsThatAreSetOnce(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.createNode(c.name)
		spec := openshift.NodeSpec{Name: c.name, PodCIDRs: []string{"10.1.0.5/24", "2001:db8::/64"}, ProviderID: "metal://1"}
		warnings := twice(c, openshift.EnsureNode, spec, ensure.Updated).Warnings
		assert.Contains(c, strings.Join(warnings, ""), "the server says: spec.podCIDRs")
		assert.Equal(c, spec.PodCIDRs, c.node().Spec.PodCIDRs)

		spec.PodCIDRs, spec.ProviderID, spec.Labels = []string{"10.2.0.0/24"}, "metal://2", map[string]string{"a": "b"}
		refused(c, openshift.EnsureNode, spec, ensure.ErrImmutable, "podCIDRs: the node has", "providerID: the node has")
		refused(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, PodCIDRs: []string{}}, ensure.ErrImmutable)
	})
}

func TestMustExist(t *testing.T) {
	everywhere(t, func(c *cluster) {
		spec := openshift.NodeSpec{Name: c.name, MustExist: true, Labels: map[string]string{"a": "b"}, CPU: "8"}
		refused(c, openshift.EnsureNode, spec, ensure.ErrNotFound, "no such node")
		plan, _ := openshift.EnsureNode(c.Context(), c.client, spec, dryRun)
		c.report(corev1.ConditionTrue, "1")
		assert.Equal(c, plan.Changes, twice(c, openshift.EnsureNode, spec, ensure.Updated).Changes)
	})
}

func TestUnchangedNodeIsOneRequest(t *testing.T) {
	check := func(c *cluster) {
		spec := openshift.NodeSpec{Name: c.name, CPU: "2", Labels: map[string]string{"a": "b"}, Taints: []corev1.Taint{noSchedule("a")}}
		once(c, openshift.EnsureNode, spec, ensure.Created)
		nodes := 1
		for _, total := range []int{10, 2000} {
			for ; nodes < total; nodes++ {
				c.createNode(strconv.Itoa(nodes) + "." + c.name)
			}
			assert.Equal(c, []string{"GET " + c.nodePath()}, c.sent(func() {
				_, err := openshift.EnsureNode(c.Context(), c.client, spec, nil)
				require.NoError(c, err)
			}))
		}
	}
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFake(t, check) })
	if onOwnRealServer != nil {
		t.Run("real", func(t *testing.T) { onOwnRealServer(t, check) })
	}
}

func TestNoClientSideThrottling(t *testing.T) {
	onFake(t, func(c *cluster) {
		start := time.Now()
		for i := range 200 {
			_, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: strconv.Itoa(i), CPU: "1", Memory: "1G"}, nil)
			require.NoError(c, err)
		}
		assert.Zero(c, time.Since(start), "the fake clock moves only when something sleeps")
	})
}

func TestWaitForNode(t *testing.T) {
	everywhere(t, func(c *cluster) {
		waits := func(wait openshift.NodeWait, text string, end func()) {
			wait.Name = strings.ToUpper(c.name)
			plan, err := openshift.WaitForNode(c.Context(), c.client, wait, dryRun)
			require.NoError(c, err)
			assert.Contains(c, plan.Warnings[0], text)

			result, err := openshift.WaitForNode(c.Context(), c.client, wait, whenWaiting(func(status string) {
				assert.Contains(c, status, text)
				end()
			}))
			require.NoError(c, err)
			assert.Equal(c, c.name, result.Node.Name)
		}
		waits(openshift.NodeWait{OnlyExists: true}, "does not exist", func() { c.report(corev1.ConditionFalse, "1") })
		waits(openshift.NodeWait{}, "Ready is False: Kubelet", func() { c.report(corev1.ConditionTrue, "1") })
		waits(openshift.NodeWait{PreviousBootID: "1"}, "new boot ID", func() { c.report(corev1.ConditionTrue, "2") })

		finish := func() { c.machineConfig(c.name, "Done", "new") }
		c.machineConfig(c.name, "Working", "old")
		waits(openshift.NodeWait{MachineConfigDone: true}, "update is under way", finish)
		c.machineConfig(c.name, "Degraded", "old")
		waits(openshift.NodeWait{MachineConfigDone: true}, "is Degraded (the disk is full)", finish)
		assert.Zero(c, c.writes())
	})
}

func TestWaitOutlastsTheServerButNotItsLimit(t *testing.T) {
	onFake(t, func(c *cluster) {
		_, err := openshift.WaitForNode(c.Context(), c.client, openshift.NodeWait{Name: c.name}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		require.ErrorContains(c, err, "after 10m0s; last seen: the node does not exist")

		start := time.Now()
		_, err = openshift.WaitForNode(c.Context(), c.client, openshift.NodeWait{Name: c.name, Timeout: time.Hour}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Equal(c, time.Hour, time.Since(start))
		refused(c, openshift.WaitForNode, openshift.NodeWait{Name: c.name, Timeout: 300}, ensure.ErrInvalid, "with a unit")

		c.report(corev1.ConditionTrue, "1")
		c.fake.Inject(openshifttest.Fault{Times: 100, Status: http.StatusServiceUnavailable})
		_, err = openshift.WaitForNode(c.Context(), c.client, openshift.NodeWait{Name: c.name}, nil)
		require.NoError(c, err)
	})
}

func TestStatusUndoneBetweenTheWritesIsWrittenAgain(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.createNode(c.name)
		c.before("PATCH "+c.name, func() { c.do(http.MethodPatch, c.nodePath()+"/status", `{"status": {"capacity": {"cpu": "1"}}}`) })
		_, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, CPU: "4", ProviderID: "a"}, nil)
		require.NoError(c, err)
		assert.Equal(c, "4", new(c.node()).Status.Capacity.Cpu().String())
	})
}

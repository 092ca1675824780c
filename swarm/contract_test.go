package swarm_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
)

// The suite has subtests, which a fake clock does not allow.
func TestContract(t *testing.T) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { runContract(t, fakeHosts(t, startFakes(t, 2))) })
	if onEachRelease != nil {
		onEachRelease(t, 2, runContract)
	}
}

func runContract(t *testing.T, hosts []*host) {
	first, second := hosts[0], hosts[1]
	cert, key := newCA(t, 10*year)
	secret := ensure.NewSecret(key)

	t.Run("cluster", contract.Resource[swarm.ClusterSpec, swarm.ClusterResult]{
		Spec: func() swarm.ClusterSpec {
			return swarm.ClusterSpec{
				AdvertiseAddr: first.addr, DefaultAddrPool: []string{"10.20.0.0/16"}, Labels: map[string]string{"env": "test"},
				TaskHistoryRetentionLimit: new(0), AutolockManagers: new(true), SigningCACert: cert, SigningCAKey: secret,
			}
		},
		Drifted: func() swarm.ClusterSpec {
			return swarm.ClusterSpec{RemoveLabels: []string{"env"}, NodeCertExpiry: 48 * time.Hour, AutolockManagers: new(false)}
		},
		Ensure: func(ctx context.Context, spec swarm.ClusterSpec, opts *ensure.Options) (swarm.ClusterResult, error) {
			return swarm.EnsureCluster(ctx, first.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (swarm.ClusterResult, error) {
			result, err := swarm.EnsureLeft(ctx, first.client, swarm.LeaveSpec{Force: true, EraseSwarm: true}, opts)
			return swarm.ClusterResult{Report: result.Report}, err
		},
		Writes:  first.writes,
		Secrets: []string{"SWMTKN", "SWMKEY", strings.Split(key, "\n")[1]},
	}.Run)

	token := first.ensureCluster(quick).Cluster.WorkerToken
	t.Run("membership", contract.Resource[swarm.JoinSpec, swarm.MembershipResult]{
		Spec: func() swarm.JoinSpec { return swarm.JoinSpec{RemoteAddrs: []string{first.addr}, Token: token} },
		Ensure: func(ctx context.Context, spec swarm.JoinSpec, opts *ensure.Options) (swarm.MembershipResult, error) {
			return swarm.EnsureJoined(ctx, second.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (swarm.MembershipResult, error) {
			return swarm.EnsureLeft(ctx, second.client, swarm.LeaveSpec{}, opts)
		},
		Writes:  second.writes,
		Secrets: []string{"SWMTKN"},
	}.Run)

	id := second.join(first, swarm.RoleWorker)
	require.NotEmpty(t, id)
	t.Run("node", contract.Resource[swarm.NodeSpec, swarm.NodeResult]{
		Exists: true,
		Spec: func() swarm.NodeSpec {
			return swarm.NodeSpec{Node: id, Labels: map[string]string{"zone": "a"}, Availability: swarm.AvailabilityActive}
		},
		Drifted: func() swarm.NodeSpec {
			return swarm.NodeSpec{Node: id, RemoveLabels: []string{"zone"}, Availability: swarm.AvailabilityDrain}
		},
		Ensure: func(ctx context.Context, spec swarm.NodeSpec, opts *ensure.Options) (swarm.NodeResult, error) {
			return swarm.EnsureNode(ctx, first.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (swarm.NodeResult, error) {
			return swarm.RemoveNode(ctx, first.client, swarm.NodeRemoval{Node: id, Force: true}, opts)
		},
		Writes: first.writes,
	}.Run)
}

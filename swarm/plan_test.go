package swarm_test

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// step is a call of a batch that has yet to be given its name.
type step func(name string) batch.Call

func do[Spec any, Result ensure.Result](c *swarm.Client, f function[Spec, Result], spec Spec) step {
	return func(name string) batch.Call { return batch.New(name, f, c, spec) }
}

// inOrder returns calls of which each comes after the call before it.
func inOrder(steps ...step) (calls []batch.Call) {
	for i, step := range steps {
		if calls = append(calls, step(strconv.Itoa(i))); i > 0 {
			calls[i] = calls[i].After(strconv.Itoa(i - 1))
		}
	}
	return calls
}

var dockerID = regexp.MustCompile(`\b[0-9a-z]{25}\b`)

// planAndApply requires that the plan writes nothing and foretells the apply, apart from IDs. want has a word for each
// call: its action, or the kind of its error.
func planAndApply(t *testing.T, hosts []*host, want string, steps ...step) batch.Summary {
	t.Helper()
	writes := func() (count int) {
		for _, h := range hosts {
			count += h.writes()
		}
		return count
	}
	before := writes()
	plan, planErr := batch.Run(t.Context(), inOrder(steps...), &batch.Options{DryRun: true})
	require.Equal(t, before, writes(), "the plan wrote")
	applied, err := batch.Run(t.Context(), inOrder(steps...), nil)
	require.Equal(t, want, verdicts(applied), "the apply: %v", err)
	require.Equal(t, want, verdicts(plan), "the plan: %v", planErr)
	for i, planned := range plan.Outcomes {
		assert.NotContains(t, fmt.Sprintf("%+v %v", planned.Result, planned.Err), "(planned)")
		if planned.Err == nil {
			withoutIDs := func(o batch.Outcome) string { return dockerID.ReplaceAllString(fmt.Sprint(o.Report.Changes), "") }
			assert.Equal(t, withoutIDs(applied.Outcomes[i]), withoutIDs(planned), "call %d", i)
		}
	}
	return plan
}

func verdicts(summary batch.Summary) string {
	var words []string
	for _, outcome := range summary.Outcomes {
		word := string(outcome.Report.Action)
		for _, kind := range []error{ensure.ErrNotFound, ensure.ErrRefused, ensure.ErrImmutable} {
			if errors.Is(outcome.Err, kind) {
				word = strings.ReplaceAll(kind.Error(), " ", "-")
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func idleService(secret string) swarm.ServiceSpec {
	spec := web()
	spec.Replicas, spec.Secrets, spec.Networks = new(0), []swarm.File{{Name: secret, Target: "token"}}, []swarm.Attachment{{Name: "backend"}}
	return spec
}

func TestPlanOfThreeNodeBringUp(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		c, tier := hosts[0].client, map[string]string{"tier": "app"}
		service := idleService("token-v1")
		service.Configs = []swarm.File{{Name: "greeting-v1"}}
		steps := []step{
			do(c, swarm.EnsureCluster, swarm.ClusterSpec{TaskHistoryRetentionLimit: new(2), DefaultAddrPool: []string{"10.20.0.0/16"}}),
			do(c, swarm.EnsureCluster, swarm.ClusterSpec{
				TaskHistoryRetentionLimit: new(3), SnapshotInterval: 1, KeepOldSnapshots: new(1), LogEntriesForSlowFollowers: 1,
				ElectionTick: 11, HeartbeatTick: 2, DispatcherHeartbeatPeriod: quick.DispatcherHeartbeatPeriod, NodeCertExpiry: year,
			}),
			do(hosts[1].client, swarm.EnsureJoined, swarm.JoinSpec{Manager: c}),
			do(hosts[2].client, swarm.EnsureJoined, swarm.JoinSpec{Manager: c}),
			do(c, swarm.EnsureNode, swarm.NodeSpec{Node: "node-1", Role: swarm.RoleManager, Labels: tier}),
			do(c, swarm.EnsureNode, swarm.NodeSpec{Node: "node-3", Availability: swarm.AvailabilityPause}),
			do(c, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "ingress", Ingress: new(true), Subnets: []swarm.Subnet{{CIDR: "10.20.0.0/24"}}}),
			do(c, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "backend"}),
			do(c, swarm.EnsureSecret, swarm.SecretSpec{Name: "token", Data: ensure.NewSecret("hunter2"), Versioned: true}),
			do(c, swarm.EnsureConfig, swarm.ConfigSpec{Name: "greeting", Data: []byte("hello"), Versioned: true}),
			do(c, swarm.EnsureService, service),
			do(c, swarm.WaitForService, swarm.ServiceWait{Name: "web"}),
		}
		plan := planAndApply(t, hosts, "created updated created created updated updated unchanged created created created created unchanged", steps...)
		assert.Contains(t, plan.Outcomes[11].Report.Warnings[0], "a real run would wait")
		assert.Empty(t, plan.Outcomes[1].Result.(swarm.ClusterResult).Cluster.WorkerToken.Reveal())
		planAndApply(t, hosts, strings.TrimSpace(strings.Repeat("unchanged ", 11)), steps[1:]...)

		planAndApply(t, hosts, "removed removed removed removed removed",
			do(c, swarm.RemoveService, swarm.ServiceRemoval{Name: "web"}),
			do(c, swarm.RemoveSecret, swarm.SecretRemoval{Name: "token", UnusedVersions: true}),
			do(c, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "backend"}),
			do(hosts[2].client, swarm.EnsureLeft, swarm.LeaveSpec{}),
			do(c, swarm.RemoveNode, swarm.NodeRemoval{Node: "node-3"}))
	})
}

func TestPlanOfWorkloads(t *testing.T) {
	t.Parallel()
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		c := h.client
		secret := func(data string, versioned bool) step {
			return do(c, swarm.EnsureSecret, swarm.SecretSpec{Name: "token", Data: ensure.NewSecret(data), Versioned: versioned})
		}
		config := func(data, team string) step {
			return do(c, swarm.EnsureConfig, swarm.ConfigSpec{Name: "token", Data: []byte(data), Labels: map[string]string{"team": team}})
		}
		network := func(name string) step {
			return do(c, swarm.EnsureNetwork, swarm.NetworkSpec{Name: name, Subnets: []swarm.Subnet{{CIDR: "10.9.0.0/24"}}})
		}
		service := func(secret string) step {
			spec := idleService(secret)
			spec.Replicas, spec.Mounts = new(1), []swarm.Mount{{Source: "/a", Target: "/a", CreateMountpoint: true}}
			return do(c, swarm.EnsureService, spec)
		}
		removeNetwork, removeSecret := do(c, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "backend"}), do(c, swarm.RemoveSecret, swarm.SecretRemoval{Name: "token"})
		removeService := do(c, swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: true})
		restart, wait := do(c, swarm.RestartService, swarm.ServiceRestart{Name: "web"}), do(c, swarm.WaitForService, swarm.ServiceWait{Name: "web"})

		planAndApply(t, hosts, "created created updated unchanged immutable", secret("a", false), config("a", "x"), config("a", "y"), secret("a", false), secret("b", false))
		planAndApply(t, hosts, "created unchanged refused", network("backend"), network("backend"), network("other"))
		planAndApply(t, hosts, "created unchanged updated updated unchanged refused", service("token"), service("token"), restart, restart, wait, removeSecret)
		planAndApply(t, hosts, "created updated unchanged removed created not-found",
			secret("b", true), service("token-v1"), wait, removeSecret, secret("c", true), service("token"))
		planAndApply(t, hosts, "updated unchanged removed unchanged",
			service("token-v2"), wait, do(c, swarm.RemoveSecret, swarm.SecretRemoval{Name: "token", UnusedVersions: true, Keep: "token-v2"}), secret("c", true))
		planAndApply(t, hosts, "removed removed created created refused", removeService, removeNetwork, network("backend"), service("token-v2"), removeNetwork)
		planAndApply(t, hosts, "updated unchanged removed not-found", do(c, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Replicas: new(0)}), wait,
			do(c, swarm.RemoveService, swarm.ServiceRemoval{Name: "web"}), wait)
		planAndApply(t, hosts, "created updated", do(c, swarm.EnsureService, swarm.ServiceSpec{Name: "job", Image: "job", Mode: swarm.ModeReplicatedJob, MaxConcurrent: new(2)}),
			do(c, swarm.EnsureService, swarm.ServiceSpec{Name: "job", MaxConcurrent: new(1)}))

		plan := planAndApply(t, hosts, "removed not-found", removeNetwork, service("tokne"))
		require.ErrorContains(t, plan.Outcomes[1].Err, "swarm network backend")
		var missing *ensure.NotFoundError
		require.ErrorAs(t, plan.Outcomes[1].Err, &missing)
		assert.Equal(t, "swarm secret/tokne", missing.Kind+"/"+missing.Name)
	})
}

func TestPlanOfMembership(t *testing.T) {
	t.Parallel()
	onFakes(t, 3, func(t *testing.T, hosts []*host) {
		a, b, c := hosts[0].client, hosts[1].client, hosts[2].client
		role := func(through *swarm.Client, node string, role swarm.Role) step {
			return do(through, swarm.EnsureNode, swarm.NodeSpec{Node: node, Role: role})
		}
		join := func(daemon *swarm.Client, role swarm.Role) step {
			return do(daemon, swarm.EnsureJoined, swarm.JoinSpec{Manager: a, Role: role})
		}
		config := func(through *swarm.Client) step {
			return do(through, swarm.EnsureConfig, swarm.ConfigSpec{Name: "a", Data: []byte("a")})
		}
		remove := func(node string) step { return do(a, swarm.RemoveNode, swarm.NodeRemoval{Node: node}) }
		cluster := do(a, swarm.EnsureCluster, swarm.ClusterSpec{})

		planAndApply(t, hosts, "created created unchanged created unchanged created removed removed not-found", cluster, join(b, swarm.RoleManager),
			join(b, swarm.RoleManager), config(b), config(a), join(c, ""), do(c, swarm.EnsureLeft, swarm.LeaveSpec{}), remove("node-3"), role(a, "node-3", ""))
		planAndApply(t, hosts, "updated removed removed refused",
			role(a, "node-2", swarm.RoleWorker), do(b, swarm.EnsureLeft, swarm.LeaveSpec{}), remove("node-2"), role(a, "node-1", swarm.RoleWorker))
		planAndApply(t, hosts, "created created refused", join(b, ""), join(c, swarm.RoleManager), config(b))
		planAndApply(t, hosts, "updated unchanged removed removed",
			role(a, "node-2", swarm.RoleManager), config(b), do(c, swarm.EnsureLeft, swarm.LeaveSpec{Force: true}), remove("node-3"))

		token := hosts[0].ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		planAndApply(t, hosts, "updated updated refused", do(a, swarm.EnsureCluster, swarm.ClusterSpec{AutolockManagers: new(true)}),
			do(a, swarm.Rotate, swarm.RotateSpec{WorkerToken: true, UnlockKey: true}), do(c, swarm.EnsureJoined, swarm.JoinSpec{Manager: a, Token: token}))
		planAndApply(t, hosts, "removed removed created created removed not-found", do(a, swarm.RemoveNode, swarm.NodeRemoval{Node: "node-2", Demote: true, Force: true}),
			do(a, swarm.EnsureLeft, everyConsent), cluster, config(a), do(a, swarm.EnsureLeft, everyConsent), config(a))
	})
}

func TestPlansAreSharedByDaemon(t *testing.T) {
	t.Parallel()
	first, second := swarmtest.NewServer(), swarmtest.NewServer()
	defer first.Close()
	defer second.Close()
	byURL, err := swarm.NewClient(swarm.ClientConfig{Host: first.URL})
	require.NoError(t, err)
	defer func() { _ = byURL.Close() }()

	config := swarm.ConfigSpec{Name: "a", Data: []byte("a")}
	planAndApply(t, nil, "created created unchanged not-found", do(first.Client(), swarm.EnsureCluster, swarm.ClusterSpec{}),
		do(first.Client(), swarm.EnsureConfig, config), do(byURL, swarm.EnsureConfig, config), do(second.Client(), swarm.EnsureConfig, config))
}

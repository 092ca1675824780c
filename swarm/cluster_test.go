package swarm_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// everySetting leaves nothing at its default.
func everySetting(t *testing.T) swarm.ClusterSpec {
	otherRoot, _ := newCA(t, 10*year)
	return swarm.ClusterSpec{
		AdvertiseAddr: "eth0:3377", ListenAddr: ":3377", DataPathAddr: "eth0", DataPathPort: 7789,
		DefaultAddrPool: []string{"10.20.0.0/16", "10.30.0.0/16"}, SubnetSize: 26, Availability: swarm.AvailabilityDrain,
		Labels:                    map[string]string{"env": "prod", "team": "a"},
		TaskHistoryRetentionLimit: new(7), SnapshotInterval: 5000, KeepOldSnapshots: new(2), LogEntriesForSlowFollowers: 400,
		ElectionTick: 20, HeartbeatTick: 2, DispatcherHeartbeatPeriod: 7 * time.Second, NodeCertExpiry: 48 * time.Hour,
		ExternalCAs:   []swarm.ExternalCA{{URL: "https://127.0.0.1:1/sign", CACert: otherRoot, Options: map[string]string{"a": "b"}}},
		CAForceRotate: new(3), AutolockManagers: new(true),
	}
}

// stored returns all that the daemon shows of its swarm but for its version, by JSON path.
func stored(h *host) map[string]string {
	values := map[string]string{}
	var flatten func(path string, value any)
	flatten = func(path string, value any) {
		object, ok := value.(map[string]any)
		if !ok {
			values[path] = fmt.Sprint(value)
		}
		for key, member := range object {
			flatten(strings.TrimPrefix(path+"."+key, "."), member)
		}
	}
	flatten("", get[any](h, "/swarm"))
	flatten("", get[any](h, "/swarm/unlockkey"))
	delete(values, "Version.Index")
	delete(values, "UpdatedAt")
	return values
}

// touched returns the paths whose values act changes.
func touched(h *host, act func()) []string {
	before := stored(h)
	act()
	after := stored(h)
	all := maps.Clone(before)
	maps.Copy(all, after)
	var changed []string
	for path := range all {
		if before[path] != after[path] && !strings.HasPrefix(path, "TLSInfo.CertIssuer") {
			changed = append(changed, path)
		}
	}
	return changed
}

func TestInitTakesEverySetting(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h, spec := hosts[0], everySetting(t)
		result := twice(h, swarm.EnsureCluster, spec, ensure.Created)
		assert.Equal(t, []string{
			"state", "advertiseAddr", "availability", "dataPathAddr", "dataPathPort", "defaultAddrPool", "listenAddr", "subnetSize",
			"labels[env]", "labels[team]", "autolockManagers", "caForceRotate", "dispatcherHeartbeatPeriod", "electionTick",
			"externalCAs[0].caCert", "externalCAs[0].options[a]", "externalCAs[0].url", "heartbeatTick", "keepOldSnapshots",
			"logEntriesForSlowFollowers", "nodeCertExpiry", "snapshotInterval", "taskHistoryRetentionLimit", "signingCACert",
		}, paths(result.Report))

		live := get[engine.Swarm](h, "/swarm")
		want := swarm.Cluster{
			ID: live.ID, CACert: live.TLSInfo.TrustRoot,
			WorkerToken: ensure.NewSecret(live.JoinTokens.Worker), ManagerToken: ensure.NewSecret(live.JoinTokens.Manager),
			UnlockKey:    ensure.NewSecret(get[engine.UnlockKeyResponse](h, "/swarm/unlockkey").UnlockKey),
			DataPathPort: 7789, DefaultAddrPool: spec.DefaultAddrPool, SubnetSize: 26, Labels: spec.Labels,
			TaskHistoryRetentionLimit: 7, SnapshotInterval: 5000, KeepOldSnapshots: 2, LogEntriesForSlowFollowers: 400,
			ElectionTick: 20, HeartbeatTick: 2, DispatcherHeartbeatPeriod: 7 * time.Second, NodeCertExpiry: 48 * time.Hour,
			ExternalCAs: spec.ExternalCAs, CAForceRotate: 3, AutolockManagers: true,
		}
		assert.Equal(t, want, result.Cluster)
		inspected, err := swarm.InspectCluster(t.Context(), h.client)
		require.NoError(t, err)
		assert.Equal(t, want, inspected)

		node := h.node(h.name)
		assert.Equal(t, engine.NodeAvailabilityDrain, node.Spec.Availability)
		assert.Equal(t, h.addr+":3377", node.ManagerStatus.Addr)
	})
}

func TestEachSettingChangesNothingElse(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(everySetting(t))
		cert, key := newCA(t, 10*year)
		const root, tokens = "TLSInfo.TrustRoot ", "JoinTokens.Worker JoinTokens.Manager"
		for _, c := range []struct {
			spec             swarm.ClusterSpec
			reported, stored string
		}{
			{swarm.ClusterSpec{Labels: map[string]string{"env": "test"}}, "labels[env]", "Spec.Labels.env"},
			{swarm.ClusterSpec{Labels: map[string]string{"é \"x\"\n": "<&>"}}, "labels[é \"x\"\n]", "Spec.Labels.é \"x\"\n"},
			{swarm.ClusterSpec{RemoveLabels: []string{"env", "absent"}}, "labels[env]", "Spec.Labels.env"},
			{swarm.ClusterSpec{Labels: map[string]string{"team": "a"}, ReplaceLabels: true}, "labels[é \"x\"\n]", "Spec.Labels.é \"x\"\n"},
			{swarm.ClusterSpec{TaskHistoryRetentionLimit: new(0)}, "taskHistoryRetentionLimit", "Spec.Orchestration.TaskHistoryRetentionLimit"},
			{swarm.ClusterSpec{TaskHistoryRetentionLimit: new(-1)}, "taskHistoryRetentionLimit", "Spec.Orchestration.TaskHistoryRetentionLimit"},
			{swarm.ClusterSpec{SnapshotInterval: 6000}, "snapshotInterval", "Spec.Raft.SnapshotInterval"},
			{swarm.ClusterSpec{KeepOldSnapshots: new(0)}, "keepOldSnapshots", "Spec.Raft.KeepOldSnapshots"},
			{swarm.ClusterSpec{LogEntriesForSlowFollowers: 300}, "logEntriesForSlowFollowers", "Spec.Raft.LogEntriesForSlowFollowers"},
			{swarm.ClusterSpec{ElectionTick: 30}, "electionTick", "Spec.Raft.ElectionTick"},
			{swarm.ClusterSpec{HeartbeatTick: 3}, "heartbeatTick", "Spec.Raft.HeartbeatTick"},
			{swarm.ClusterSpec{DispatcherHeartbeatPeriod: 6 * time.Second}, "dispatcherHeartbeatPeriod", "Spec.Dispatcher.HeartbeatPeriod"},
			{swarm.ClusterSpec{NodeCertExpiry: 72 * time.Hour}, "nodeCertExpiry", "Spec.CAConfig.NodeCertExpiry"},
			{swarm.ClusterSpec{AutolockManagers: new(false)}, "autolockManagers unlockKey", "Spec.EncryptionConfig.AutoLockManagers UnlockKey"},
			{swarm.ClusterSpec{AutolockManagers: new(true)}, "autolockManagers unlockKey", "Spec.EncryptionConfig.AutoLockManagers UnlockKey"},
			{swarm.ClusterSpec{CAForceRotate: new(2)}, "caForceRotate signingCACert workerToken managerToken", "Spec.CAConfig.ForceRotate " + root + tokens},
			{swarm.ClusterSpec{SigningCACert: cert, SigningCAKey: ensure.NewSecret(key)}, "signingCACert workerToken managerToken", root + tokens},
			{swarm.ClusterSpec{SigningCACert: cert, SigningCAKey: ensure.NewSecret(key), CAForceRotate: new(9)}, "caForceRotate", "Spec.CAConfig.ForceRotate"},
			{swarm.ClusterSpec{ExternalCAs: []swarm.ExternalCA{}}, "externalCAs[0].caCert externalCAs[0].options[a] externalCAs[0].url", "Spec.CAConfig.ExternalCAs"},
		} {
			var result swarm.ClusterResult
			changed := touched(h, func() { result = twice(h, swarm.EnsureCluster, c.spec, ensure.Updated) })
			assert.Equal(t, c.reported, strings.Join(paths(result.Report), " "))
			assert.ElementsMatch(t, strings.Fields(c.stored), strings.Fields(strings.Join(changed, " ")), c.reported)
		}
		assert.Equal(t, cert, stored(h)["TLSInfo.TrustRoot"])
	})
}

func TestUnchangedClusterRequests(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h, spec := hosts[0], swarm.ClusterSpec{AdvertiseAddr: hosts[0].addr, SnapshotInterval: 5000}
		h.ensureCluster(spec)
		assert.Equal(t, []string{"GET /swarm"}, h.sent(func() { h.ensureCluster(spec) }))
		spec.AutolockManagers = new(true)
		h.ensureCluster(spec)
		assert.Equal(t, []string{"GET /swarm", "GET /swarm/unlockkey"}, h.sent(func() { h.ensureCluster(spec) }))
	})
}

func TestConcurrentLabelsAllLand(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h, want := hosts[0], map[string]string{}
		h.ensureCluster(swarm.ClusterSpec{})
		var callers sync.WaitGroup
		for i := range 32 {
			labels, client := map[string]string{"caller-" + strconv.Itoa(i): "here"}, h.newClient()
			maps.Copy(want, labels)
			callers.Go(func() {
				result, err := swarm.EnsureCluster(t.Context(), client, swarm.ClusterSpec{Labels: labels}, nil)
				assert.Len(t, result.Changes, 1)
				assert.NoError(t, err)
			})
			callers.Go(func() {
				result, err := swarm.EnsureNode(t.Context(), client, swarm.NodeSpec{Node: h.name, Labels: labels}, nil)
				assert.Len(t, result.Changes, 1)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.Equal(t, want, get[engine.Swarm](h, "/swarm").Spec.Labels)
		assert.Equal(t, want, h.node(h.name).Spec.Labels)
	})
}

func TestConcurrentInitsMakeOneSwarm(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		results := make([]swarm.ClusterResult, 4)
		var callers sync.WaitGroup
		for i := range results {
			callers.Go(func() {
				var err error
				results[i], err = swarm.EnsureCluster(t.Context(), hosts[0].client, swarm.ClusterSpec{}, nil)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		created := 0
		for _, result := range results {
			assert.Equal(t, results[0].Cluster.ID, result.Cluster.ID)
			if result.Changed() {
				created++
			}
		}
		assert.Equal(t, 1, created)
	})
}

func TestCreationOnlySettingsWarn(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		assert.Equal(t, 26, h.ensureCluster(swarm.ClusterSpec{SubnetSize: 26}).Cluster.SubnetSize, "the daemon ignores it without a pool")
		spec := swarm.ClusterSpec{DefaultAddrPool: []string{"10.9.0.0/16"}, SubnetSize: 25, DataPathPort: 7789}
		warnings := once(h, swarm.EnsureCluster, spec, ensure.Unchanged).Warnings
		require.Len(t, warnings, 3)
		assert.Contains(t, warnings[0], "defaultAddrPool: stays [10.0.0.0/8], not [10.9.0.0/16]")
	})
}

func TestZerosLeftByAnotherClientAreKeptUnlessGiven(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true), Labels: map[string]string{"a": "b"}})
		h.until("damaged", func() bool {
			version := get[engine.Swarm](h, "/swarm").Version.String()
			return h.raw(http.MethodPost, "/swarm/update?version="+version, "{}").Code == http.StatusOK
		})
		result := twice(h, swarm.EnsureCluster, swarm.ClusterSpec{SnapshotInterval: 10000}, ensure.Updated)
		assert.Equal(t, []ensure.Change{{Path: "snapshotInterval", Action: ensure.Updated, Before: "0", After: "10000"}}, result.Changes)
		assert.Zero(t, result.Cluster.ElectionTick)
		assert.Empty(t, result.Cluster.Labels)
		assert.Empty(t, result.Cluster.UnlockKey.Reveal())
	})
}

func TestRefusedSettingsStillReportTheNewSwarm(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		cert, key := newCA(t, 10*year)
		hosts[0].fake.Inject(swarmtest.Fault{Operation: "SwarmUpdate", Status: http.StatusBadRequest, Message: "no to " + key})
		result, err := swarm.EnsureCluster(t.Context(), hosts[0].client, swarm.ClusterSpec{SigningCACert: cert, SigningCAKey: ensure.NewSecret(key)}, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		assert.NotContains(t, err.Error(), strings.Split(key, "\n")[1])
		assert.Equal(t, ensure.Created, result.Action)
		assert.Equal(t, []string{"state"}, paths(result.Report))
	})
}

func TestExternalCAPasswordIsNeverShown(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		for i, want := range []ensure.Action{ensure.Created, ensure.Updated} {
			spec := swarm.ClusterSpec{ExternalCAs: []swarm.ExternalCA{{URL: "https://ca:hunter" + strconv.Itoa(i) + "@ca.example.com/sign"}}}
			result := twice(hosts[0], swarm.EnsureCluster, spec, want)
			assert.Contains(t, result.Diff(), "externalCAs[0].password: (sensitive)")
			encoded, err := json.Marshal(result)
			require.NoError(t, err)
			assert.NotContains(t, string(encoded), "hunter")
			refused(hosts[0], swarm.EnsureCluster, swarm.ClusterSpec{ExternalCAs: result.Cluster.ExternalCAs}, ensure.ErrInvalid, "withheld")
		}
		spec := swarm.ClusterSpec{ExternalCAs: []swarm.ExternalCA{{URL: "https://hunter2@ca.example.com/sign"}}}
		assert.NotContains(t, twice(hosts[0], swarm.EnsureCluster, spec, ensure.Updated).Diff(), "hunter")
	})
}

func TestRotate(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		refused(h, swarm.Rotate, swarm.RotateSpec{UnlockKey: true}, ensure.ErrRefused, "autolock is off")
		h.ensureCluster(everySetting(t))

		for path, spec := range map[string]swarm.RotateSpec{
			"JoinTokens.Worker": {WorkerToken: true}, "JoinTokens.Manager": {ManagerToken: true}, "UnlockKey": {UnlockKey: true},
		} {
			var result swarm.ClusterResult
			assert.Equal(t, []string{path}, touched(h, func() { result = once(h, swarm.Rotate, spec, ensure.Updated) }))
			assert.Len(t, result.Changes, 1)
			cluster := result.Cluster
			assert.Contains(t, []string{cluster.WorkerToken.Reveal(), cluster.ManagerToken.Reveal(), cluster.UnlockKey.Reveal()}, stored(h)[path])
		}
	})
}

func TestPoolWithoutASubnetSizeStillGivesNetworks(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{DefaultAddrPool: []string{"10.20.0.0/16"}})
		assert.Equal(t, "10.20.1.0/24", once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net"}, ensure.Created).Subnets[0].CIDR)
	})
}

package swarm_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
)

// world is daemons that each have a second client, which is behind the proxy.
type world struct {
	*host   // the first
	hosts   []*host
	proxied []*swarm.Client
}

func newWorld(hosts []*host, proxy *contract.Proxy) world {
	w := world{host: hosts[0], hosts: hosts}
	for _, h := range hosts {
		server := contract.Restartable{Handler: withRegistry(h.daemon), Stopping: h.stopping(), Starting: starting(h.daemon)}
		w.proxied = append(w.proxied, must(swarm.NewClient(swarm.ClientConfig{Docker: dialer(proxy.Dialer(server))})))
	}
	return w
}

// stopping answers as Docker 20.10 does on the connections that are open as it stops: it is in no swarm.
func (h *host) stopping() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/_ping"), strings.Contains(path, "/distribution/"):
			withRegistry(h.daemon)(w, r)
		case strings.HasSuffix(path, "/info"):
			writeInfo(w, engine.Info{LocalNodeState: engine.LocalNodeStateInactive})
		case strings.HasSuffix(path, "/networks"):
			_, _ = io.WriteString(w, onlyLocalNetworks)
		case strings.HasSuffix(path, "/init"), strings.HasSuffix(path, "/join"):
			// A connection that was accepted as the daemon began to stop carries a request that was planned before.
			assert.True(h.t, r.Close, "an init or a join on a kept-alive connection can erase the swarm")
			panic(http.ErrAbortHandler)
		default:
			http.Error(w, notAManager+` Use "docker swarm init"`, http.StatusServiceUnavailable)
		}
	}
}

// starting answers as a manager does that serves its API before it has rejoined its swarm.
func starting(daemon http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/_ping"), strings.Contains(path, "/distribution/"):
			withRegistry(daemon)(w, r)
		case strings.HasSuffix(path, "/info"):
			writeInfo(w, engine.Info{LocalNodeState: engine.LocalNodeStatePending})
		case strings.HasSuffix(path, "/networks"):
			_, _ = io.WriteString(w, onlyLocalNetworks)
		default:
			http.Error(w, beingPrepared, http.StatusServiceUnavailable)
		}
	}
}

// withRegistry answers for a registry, which no test daemon has.
func withRegistry(daemon http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/distribution/") {
			_, _ = io.WriteString(w, `{"Descriptor": {"digest": "sha256:`+strings.Repeat("a", 64)+`"}}`)
		} else {
			daemon.ServeHTTP(w, r)
		}
	}
}

func (w world) Close() {
	for _, client := range w.proxied {
		require.NoError(w.t, client.Close())
	}
}

func (w world) State() string {
	var state []any
	for _, h := range w.hosts {
		info := h.info()
		state = append(state, map[string]any{h.name: info.LocalNodeState, "manager": info.ControlAvailable})
	}
	for _, path := range []string{"/swarm", "/nodes", "/services", "/secrets", "/configs", "/networks/net", "/networks/other"} {
		var objects any
		if reply := w.raw(http.MethodGet, path, ""); reply.Code == http.StatusOK {
			require.NoError(w.t, json.Unmarshal(reply.Body.Bytes(), &objects))
		}
		state = append(state, objects)
	}
	snapshot := contract.Snapshot(w.t, state,
		"ID", "Id", "SecretID", "ConfigID", "Version", "Created", "CreatedAt", "UpdatedAt", // these differ from world to world
		"JoinTokens", "TLSInfo", "ensure.fingerprint", "com.docker.network.driver.overlay.vxlanid_list",
		"Endpoint", "UpdateStatus", "JobStatus", "Status", "ManagerStatus") // and these follow in their own time

	var network struct{ ID string }
	if json.Unmarshal(w.raw(http.MethodGet, "/networks/net", "").Body.Bytes(), &network) == nil && network.ID != "" {
		return strings.ReplaceAll(snapshot, network.ID, "net")
	}
	return snapshot
}

// set makes a call that prepares a scenario.
func set[Spec, Result any](w world, f function[Spec, Result], spec Spec) Result {
	result, err := f(w.t.Context(), w.client, spec, nil)
	require.NoError(w.t, err)
	return result
}

// pair forms a swarm of the first two daemons.
func (w world) pair(role swarm.Role) {
	w.ensureCluster(quick)
	w.hosts[1].join(w.host, role)
}

// idle is a service with secrets and with settings that must survive, which needs no image.
func idle() swarm.ServiceSpec {
	return swarm.ServiceSpec{
		Name: "web", Image: image, Replicas: new(0), Env: map[string]string{"PASSWORD": `hunter2 <"`}, User: "app",
		Networks: []swarm.Attachment{{Name: "net"}}, Configs: []swarm.File{{Name: "conf-v1"}}, Labels: map[string]string{"team": "a"},
	}
}

func conf(data string) swarm.ConfigSpec {
	return swarm.ConfigSpec{Name: "conf", Data: []byte(data), Versioned: true, Labels: map[string]string{"team": "a"}}
}

// furnish gives a new swarm what the idle service needs.
func (w world) furnish() {
	w.ensureCluster(swarm.ClusterSpec{})
	set(w, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net", Subnets: []swarm.Subnet{{CIDR: "10.9.0.0/24"}}})
	set(w, swarm.EnsureConfig, conf("one"))
}

// foreignSecret spares a scenario the slow fingerprint.
func (w world) foreignSecret() {
	w.ensureCluster(swarm.ClusterSpec{})
	w.raw(http.MethodPost, "/secrets/create", `{"Name": "key", "Data": "YQ==", "Labels": {"team": "a"}}`)
}

func (w world) serve() {
	w.furnish()
	set(w, swarm.EnsureService, idle())
}

// oneDaemonScenarios run on a real daemon too.
func oneDaemonScenarios() map[string]func(world) contract.Scenario {
	return map[string]func(world) contract.Scenario{
		"create a swarm": func(w world) contract.Scenario {
			return contract.Call(swarm.EnsureCluster, w.proxied[0], swarm.ClusterSpec{Labels: map[string]string{"env": "a"}, SnapshotInterval: 5000})
		},
		"update a swarm": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{Labels: map[string]string{"env": "a"}, TaskHistoryRetentionLimit: new(1)})
			return contract.Call(swarm.EnsureCluster, w.proxied[0], swarm.ClusterSpec{NodeCertExpiry: 48 * time.Hour, AutolockManagers: new(true)})
		},
		"inspect a swarm": func(w world) contract.Scenario {
			want := w.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster
			return contract.Scenario{Call: func(ctx context.Context, _ *ensure.Options) (ensure.Result, error) {
				cluster, err := swarm.InspectCluster(ctx, w.proxied[0])
				if err == nil {
					want.Labels = cluster.Labels // which a rival sets
					require.Equal(w.t, want, cluster)
				}
				return swarm.ClusterResult{Cluster: cluster}, err
			}}
		},
		"rotate a token and the unlock key": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{TaskHistoryRetentionLimit: new(1), AutolockManagers: new(true)})
			return contract.Call(swarm.Rotate, w.proxied[0], swarm.RotateSpec{WorkerToken: true, UnlockKey: true}).Acting()
		},
		"erase a swarm": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{})
			return contract.Call(swarm.EnsureLeft, w.proxied[0], everyConsent)
		},
		"spare the last manager": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{})
			return contract.Call(swarm.EnsureLeft, w.proxied[0], swarm.LeaveSpec{Force: true}).Failing(ensure.ErrRefused)
		},
		"label a node": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{})
			set(w, swarm.EnsureNode, swarm.NodeSpec{Node: w.name, Labels: map[string]string{"zone": "a"}, Availability: swarm.AvailabilityPause})
			return contract.Call(swarm.EnsureNode, w.proxied[0], swarm.NodeSpec{Node: w.name, Labels: map[string]string{"disk": "ssd"}})
		},
		"create a secret": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{})
			return contract.Call(swarm.EnsureSecret, w.proxied[0], password("hunter2"))
		},
		"label a secret": func(w world) contract.Scenario {
			w.foreignSecret()
			return contract.Call(swarm.EnsureSecret, w.proxied[0], swarm.SecretSpec{
				Name: "key", Data: ensure.NewSecret("hunter2"), AcceptUnknown: true, Labels: map[string]string{"new": "b"},
			})
		},
		"remove a secret": func(w world) contract.Scenario {
			w.foreignSecret()
			return contract.Call(swarm.RemoveSecret, w.proxied[0], swarm.SecretRemoval{Name: "key"})
		},
		"version a config": func(w world) contract.Scenario {
			w.furnish()
			return contract.Call(swarm.EnsureConfig, w.proxied[0], conf("two"))
		},
		"label a config": func(w world) contract.Scenario {
			w.furnish()
			spec := conf("one")
			spec.Labels = map[string]string{"new": "b"}
			return contract.Call(swarm.EnsureConfig, w.proxied[0], spec)
		},
		"prune configs around a service": func(w world) contract.Scenario {
			w.serve()
			set(w, swarm.EnsureConfig, conf("two"))
			keep := set(w, swarm.EnsureConfig, conf("three")).Name
			return contract.Call(swarm.RemoveConfig, w.proxied[0], swarm.ConfigRemoval{Name: "conf", UnusedVersions: true, Keep: keep})
		},
		"create a network": func(w world) contract.Scenario {
			w.furnish()
			return contract.Call(swarm.EnsureNetwork, w.proxied[0], swarm.NetworkSpec{Name: "other", Subnets: []swarm.Subnet{{CIDR: "10.8.0.0/24"}}}).WaitingAfterWrites()
		},
		"remove a network": func(w world) contract.Scenario {
			w.furnish()
			return contract.Call(swarm.RemoveNetwork, w.proxied[0], swarm.NetworkRemoval{Name: "net"}).WaitingAfterWrites()
		},
		"create a service": func(w world) contract.Scenario {
			w.furnish()
			spec := idle()
			spec.RegistryAuth = swarm.RegistryAuth{Username: "app", Password: ensure.NewSecret("hunter2")}
			return contract.Call(swarm.EnsureService, w.proxied[0], spec)
		},
		"update a service": func(w world) contract.Scenario {
			w.serve()
			return contract.Call(swarm.EnsureService, w.proxied[0], swarm.ServiceSpec{Name: "web", Args: []string{"serve"}, Labels: map[string]string{"new": "b"}})
		},
		"restart a service": func(w world) contract.Scenario {
			w.serve()
			return contract.Call(swarm.RestartService, w.proxied[0], swarm.ServiceRestart{Name: "web"}).Acting()
		},
		"remove a service": func(w world) contract.Scenario {
			w.serve()
			return contract.Call(swarm.RemoveService, w.proxied[0], swarm.ServiceRemoval{Name: "web"})
		},
	}
}

func furtherScenarios(ca swarm.ClusterSpec) map[string]func(world) contract.Scenario {
	return map[string]func(world) contract.Scenario{
		"replace the CA": func(w world) contract.Scenario {
			w.ensureCluster(swarm.ClusterSpec{})
			return contract.Call(swarm.EnsureCluster, w.proxied[0], ca).WaitingAfterWrites()
		},
		"join by token": func(w world) contract.Scenario {
			token := w.ensureCluster(quick).Cluster.WorkerToken
			return contract.Call(swarm.EnsureJoined, w.proxied[1], swarm.JoinSpec{RemoteAddrs: []string{w.addr}, Token: token})
		},
		"join through a manager": func(w world) contract.Scenario {
			w.ensureCluster(quick)
			twin := contract.Call(swarm.EnsureJoined, w.hosts[1].client, swarm.JoinSpec{Manager: w.client, Role: swarm.RoleManager})
			return contract.Call(swarm.EnsureJoined, w.proxied[1], swarm.JoinSpec{Manager: w.proxied[0], Role: swarm.RoleManager}).
				Against(contract.Twin, contract.Rival{Call: twin.Call})
		},
		"leave as a manager": func(w world) contract.Scenario {
			w.pair(swarm.RoleManager)
			w.hosts[2].join(w.host, swarm.RoleManager)
			return contract.Call(swarm.EnsureLeft, w.proxied[1], swarm.LeaveSpec{Force: true})
		},
		"promote a node": func(w world) contract.Scenario {
			w.pair(swarm.RoleWorker)
			return contract.Call(swarm.EnsureNode, w.proxied[0], swarm.NodeSpec{Node: w.hosts[1].name, Role: swarm.RoleManager}).WaitingAfterWrites()
		},
		"remove a manager": func(w world) contract.Scenario {
			w.pair(swarm.RoleManager)
			return contract.Call(swarm.RemoveNode, w.proxied[0], swarm.NodeRemoval{Node: w.hosts[1].name, Demote: true, Force: true})
		},
		"unlock a manager": func(w world) contract.Scenario {
			return contract.Call(swarm.EnsureUnlocked, w.proxied[0], swarm.UnlockSpec{Key: lock(w.host).UnlockKey})
		},
		"force a new cluster": func(w world) contract.Scenario {
			w.pair(swarm.RoleManager)
			w.hosts[1].Disconnect()
			scenario := contract.Call(swarm.ForceNewCluster, w.proxied[0], swarm.ForceNewClusterSpec{AutolockIsOff: true}).Acting()
			scenario.Refusal = "minimum certificate expiry"
			return scenario
		},
		"pin an image": func(w world) contract.Scenario {
			w.serve()
			return contract.Call(swarm.EnsureService, w.proxied[0], swarm.ServiceSpec{Name: "web", Image: image, ResolveImage: true})
		},
		"run a job": func(w world) contract.Scenario {
			job := w.readyForTasks().exiting(0, "done")
			job.Once, job.Service.Env = "v1", map[string]string{"PASSWORD": "hunter2"}
			return contract.Call(swarm.RunJob, w.proxied[0], job).WaitingAfterWrites()
		},
		"run a job again": func(w world) contract.Scenario {
			job := w.readyForTasks().exiting(0, "done")
			set(w, swarm.RunJob, job)
			job.Once = "v2"
			return contract.Call(swarm.RunJob, w.proxied[0], job).WaitingAfterWrites()
		},
		"stop a failed job": func(w world) contract.Scenario {
			job := w.readyForTasks().exiting(1)
			job.Once = "v1"
			return contract.Call(swarm.RunJob, w.proxied[0], job).Failing(ensure.ErrRolloutFailed).Acting()
		},
		"export and list": func(w world) contract.Scenario {
			w.serve()
			return contract.Scenario{Call: func(ctx context.Context, _ *ensure.Options) (ensure.Result, error) {
				networks, err := swarm.ListNetworks(ctx, w.proxied[0])
				if err != nil || w.raw(http.MethodGet, "/networks/net", "").Code != http.StatusOK { // as after a rival
					return ensure.Report{}, err
				}
				require.Len(w.t, networks, 2)
				spec, err := swarm.ExportService(ctx, w.proxied[0], "web")
				if err == nil && w.raw(http.MethodGet, "/services/web", "").Code == http.StatusOK {
					require.Equal(w.t, idle().Networks, spec.Networks)
				}
				return ensure.Report{}, err
			}}
		},
		"wait for a service": func(w world) contract.Scenario {
			w.readyForTasks().deploy(web(), ensure.Created)
			return contract.Call(swarm.WaitForService, w.proxied[0], swarm.ServiceWait{Name: "web"}).WaitingAfter(2)
		},
		"wait for a failed update": func(w world) contract.Scenario {
			w.readyForTasks().deploy(web(), ensure.Created)
			since := set(w, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: absentImage}).Since
			return contract.Call(swarm.WaitForService, w.proxied[0], swarm.ServiceWait{Name: "web", Since: since}).Failing(ensure.ErrRolloutFailed).WaitingAfter(2)
		},
	}
}

func sweep() contract.Sweep[world] {
	return contract.Sweep[world]{
		Scenarios: oneDaemonScenarios(), Secrets: []string{"hunter2", base64.StdEncoding.EncodeToString([]byte("hunter2")), "SWMTKN", "SWMKEY"},
	}
}

// rivals write to whichever of their objects a scenario has.
func rivals(w world) map[string]contract.Rival {
	update := func(path string, edit func(spec map[string]any)) {
		var object struct {
			Version engine.Version
			Spec    map[string]any
		}
		for stale := true; stale; { // a CA rotation moves the version too
			reply := w.raw(http.MethodGet, path, "")
			if reply.Code != http.StatusOK {
				return
			}
			require.NoError(w.t, json.Unmarshal(reply.Body.Bytes(), &object))
			edit(object.Spec)
			reply = w.raw(http.MethodPost, path+"/update?version="+object.Version.String(), string(must(json.Marshal(object.Spec))))
			stale = strings.Contains(reply.Body.String(), "out of sequence")
		}
	}
	return map[string]contract.Rival{
		"labels everything": {Write: func() {
			for _, path := range []string{"/swarm", "/nodes/node-1", "/nodes/node-2", "/services/web", "/secrets/key", "/configs/conf-v1"} {
				update(path, func(spec map[string]any) { spec["Labels"].(map[string]any)["rival"] = "a" })
			}
		}},
		"removes the workloads": {Fair: []error{ensure.ErrNotFound, ensure.ErrRolloutFailed}, Write: func() {
			for _, path := range []string{"/services/web", "/secrets/key", "/configs/conf-v1", "/networks/net"} {
				w.raw(http.MethodDelete, path, "")
			}
		}},
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	cert, key := newCA(t, 10*year)
	onTheFakes := sweep()
	onTheFakes.Secrets = append(onTheFakes.Secrets, strings.Split(key, "\n")[1])
	ca := withCA(cert, key)
	ca.CAForceRotate = new(1) // for the state to show it
	onTheFakes.Stage = func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
		onFakes(t, 3, func(t *testing.T, hosts []*host) { test(t, newWorld(hosts, proxy)) })
	}
	onTheFakes.Outages, onTheFakes.Rivals = true, rivals
	onTheFakes.Twin = func(w world, client any) any { return w.hosts[slices.Index(w.proxied, client.(*swarm.Client))].client }
	maps.Copy(onTheFakes.Scenarios, furtherScenarios(ca))
	onTheFakes.Run(t)
}

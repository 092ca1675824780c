package swarm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ForceNewClusterSpec says how a manager comes back as the only one.
type ForceNewClusterSpec struct {
	_ [0]func()

	// AdvertiseAddr defaults to the address that the manager has.
	AdvertiseAddr string
	// ListenAddr and DataPathAddr cannot be read from the daemon, so give them again if the manager
	// had them. They default to every address on its present port, and to AdvertiseAddr.
	ListenAddr, DataPathAddr string

	// AutolockIsOff is the caller's word for it, which is needed when the swarm has no quorum and so
	// cannot be read. If it is wrong, the manager stays out of the swarm until its daemon restarts.
	AutolockIsOff bool

	// DropManagers consents to dropping the other managers of a swarm that still has its quorum.
	DropManagers bool
}

// ForceNewCluster recovers from lost quorum, by restarting the daemon's manager as the only one.
// The swarm keeps its ID, CA, tokens, settings, nodes and services. It acts on every call.
//
// The other managers stay listed as nodes. Take each out with [EnsureLeft] before it can reach the
// rest, or they carry on as a rival swarm; then remove it with [RemoveNode].
//
// Under autolock, where Docker cannot do this, it is [ensure.ErrRefused]. So it is while other managers
// form a quorum with this one, unless [ForceNewClusterSpec.DropManagers] is set.
func ForceNewCluster(ctx context.Context, c *Client, spec ForceNewClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	call := forceCall{clusterView: clusterView{client: c}, spec: spec}
	call.given = endpoints{spec.AdvertiseAddr, spec.ListenAddr, spec.DataPathAddr}
	report, err := converge.Run(ctx, c.at(clusterResource), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

type forceCall struct {
	clusterView
	spec  ForceNewClusterSpec
	given endpoints

	local   localNode
	others  []ensure.Change // the removal of each other manager
	doubted bool            // a request got no clear reply while there were other managers
	unbound string          // why the manager could not start on the given addresses
}

func (f *forceCall) Validate(context.Context) error {
	var faults fault.List
	f.client.validate(&faults, "the client")
	f.given.validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (f *forceCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	if f.unbound != "" {
		// The daemon now reads inactive, would not survive a restart, and loses the swarm to the
		// next failed init. It must not be left so.
		return f.plan(endpoints{}), nil
	}
	if err := f.look(ctx); err != nil {
		return plan, err
	}
	if err := f.checkAutolock(); err != nil {
		return plan, err
	}
	switch others := len(f.others); {
	case f.local.state == manager && others == 0 && f.doubted:
		return plan, nil
	case f.local.state == manager && others > 0 && !f.spec.DropManagers:
		return plan, fault.New(ensure.ErrRefused, "the swarm has its quorum, or has not yet noticed the loss, "+
			"and %d other managers would drop out; demote them with EnsureNode, or set DropManagers", others)
	default:
		return f.plan(f.given), nil
	}
}

// look reads the manager, and all of the swarm that can be read.
func (f *forceCall) look(ctx context.Context) (err error) {
	if f.local, err = f.client.confirmedLocal(ctx); err != nil {
		return err
	}
	if f.local.role() != RoleManager || f.local.state == changing {
		return f.local.refusal()
	}

	managers := f.local.RemoteManagers // which lags behind joins and promotions
	if f.local.state == manager {
		switch current, err := f.readWithManagers(ctx); {
		case refusedAs(err, leaderless):
			f.local.state = leaderless // it has only just noticed
		case err != nil:
			return err
		default:
			managers = current
		}
	}
	others := map[string]string{}
	for _, peer := range managers {
		if peer.NodeID != f.local.NodeID {
			others["managers["+peer.NodeID+"]"] = peer.Addr
		}
	}
	f.others = diff.Texts(others, nil)
	return nil
}

func (f *forceCall) readWithManagers(ctx context.Context) (managers []engine.Peer, _ error) {
	if err := f.read(ctx); err != nil {
		return nil, err
	}
	nodes, err := listNodes(ctx, f.client)
	for _, node := range nodes {
		if inRaft(node) {
			managers = append(managers, engine.Peer{NodeID: node.ID, Addr: node.ManagerStatus.Addr})
		}
	}
	return managers, err
}

func (f *forceCall) plan(given endpoints) converge.Plan {
	at := given
	if self, ok := f.local.self(); ok {
		at.advertise, at.listen = cmp.Or(at.advertise, self.Addr), cmp.Or(at.listen, ":"+addressOf(self.Addr).port)
	}
	at = at.forDaemon()
	step := converge.Step{
		Name: "SwarmInit", Action: ensure.Updated, Unrepeatable: true,
		Changes: slices.Concat([]ensure.Change{stateChange(f.local.state, "only manager, restarted")}, f.others, at.changes(nil)),
		Write:   func(ctx context.Context) error { return f.force(ctx, at) },
	}
	if len(f.others) > 0 {
		step.Warnings = append(step.Warnings, "the other managers drop out; have each leave before it reaches the rest, then remove it with RemoveNode")
	}
	if given.listen == "" || given.dataPath == "" {
		step.Warnings = append(step.Warnings, "any ListenAddr or DataPathAddr that the manager had, and that is not given again, goes back to its default")
	}
	return converge.Plan{Steps: []converge.Step{step}}
}

// Settle does not wait for a CA rotation, which the lost managers would hold up.
func (f *forceCall) Settle(ctx context.Context) error {
	if err := f.read(ctx); err != nil || f.unbound == "" {
		return awaitManager(err)
	}
	return fault.New(ensure.ErrRefused, "the manager could not use ListenAddr, so it came back on its default addresses; correct that and call again: %s", f.unbound)
}

func (f *forceCall) checkAutolock() error {
	const harm = "Docker would stop the manager and fail to start it again"
	switch {
	case f.live.Spec.EncryptionConfig.AutoLockManagers:
		return fault.New(ensure.ErrRefused, "autolock is on, under which %s; turn it off with EnsureCluster first", harm)
	case f.local.state == leaderless && !f.spec.AutolockIsOff:
		return fault.New(ensure.ErrRefused,
			"without quorum it cannot be read whether autolock is on, under which %s; set AutolockIsOff if you know that it is off", harm)
	default:
		return nil
	}
}

func (f *forceCall) force(ctx context.Context, at endpoints) error {
	const hazard = "until then do not create or join a swarm on it, which can erase this one"
	request := engine.InitRequest{ForceNewCluster: true, AdvertiseAddr: at.advertise, ListenAddr: at.listen, DataPathAddr: at.dataPath}

	// Once the manager is back, the daemon overwrites the rotation counter with the request's, and a
	// different counter replaces the CA. Without quorum the counter cannot be read. So the request has
	// a setting that is sure to be refused, which stops that last step and leaves the spec as it is.
	request.Spec.CAConfig = engine.CAConfig{NodeCertExpiry: time.Nanosecond, ForceRotate: f.live.Spec.CAConfig.ForceRotate}

	err := f.client.api.Init(ctx, request)
	switch {
	case err == nil, dockerapi.Says(err, "minimum certificate expiry"):
		return nil
	case dockerapi.Says(err, "needs to be unlocked"):
		return fault.New(ensure.ErrRefused, "autolock is on, and the manager has stopped; restart the daemon and call EnsureUnlocked, and %s: %w", hazard, err)
	case dockerapi.Says(err, dockerapi.CannotListen) && f.unbound == "":
		f.unbound = err.Error()
		return retry.Because(retry.Fault, err)
	case dockerapi.Says(err, "manager stopped"):
		return fault.New(ensure.ErrRefused, "the manager cannot start, and its daemon reads inactive; "+
			"mend the cause and run `docker swarm init --force-new-cluster` there, and %s: %w", hazard, err)
	case dockerapi.Status(err) == http.StatusBadRequest:
		return fault.New(ensure.ErrInvalid, "%w; the manager has stopped, so restart the daemon before trying again", err)
	}
	err = dockerapi.WriteFailure(err)
	f.doubted = f.doubted || converge.IsUnclear(err) && len(f.others) > 0
	return err
}

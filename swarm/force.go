package swarm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ForceNewClusterSpec says how a manager is restarted as the only manager.
type ForceNewClusterSpec struct {
	_ [0]func()

	// AdvertiseAddr defaults to the address that the manager has.
	AdvertiseAddr string
	// ListenAddr and DataPathAddr cannot be read from the daemon, so give them again if the manager
	// had them. ListenAddr defaults to every address on the manager's present port, and DataPathAddr to AdvertiseAddr.
	ListenAddr, DataPathAddr string

	// AutolockIsOff confirms that autolock is off. It is required when the swarm has no quorum, since the setting
	// cannot be read then. If autolock is in fact on, the manager stays out of the swarm until its daemon restarts.
	AutolockIsOff bool

	// DropManagers consents to dropping the other managers of a swarm that still has its quorum.
	DropManagers bool
}

// Validate returns the [ensure.InvalidError] that [ForceNewCluster] would return for s, or nil. It sends no request.
func (s ForceNewClusterSpec) Validate() error {
	var problems errs.Problems
	s.endpoints().validate(&problems)
	return problems.Err()
}

func (s ForceNewClusterSpec) endpoints() endpoints {
	return endpoints{s.AdvertiseAddr, s.ListenAddr, s.DataPathAddr}
}

// ForceNewCluster recovers from lost quorum, by restarting the daemon's manager as the swarm's only manager.
// The swarm keeps its ID, CA, tokens, settings, nodes and services. It acts on every call.
//
// The other managers stay listed as nodes. Call [EnsureLeft] on each of them before they can reach one another,
// or they carry on as a rival swarm. Then remove each with [RemoveNode].
//
// It returns [ensure.ErrRefused] under autolock, where Docker cannot force a new cluster. It also returns
// ErrRefused while the swarm has other managers and a quorum, unless [ForceNewClusterSpec.DropManagers] is set.
func ForceNewCluster(ctx context.Context, c *Client, spec ForceNewClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	call := forceCall{clusterView: clusterView{client: c}, spec: spec}
	report, err := converge.Run(ctx, c.daemonCall(kindCluster), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

type forceCall struct {
	clusterView
	spec ForceNewClusterSpec

	local         localNode
	others        []ensure.Change // the removal of each other manager
	hadOthers     bool            // when a request was sent; only then does their absence prove that it took effect
	listenFailure string          // why the manager could not start on the given addresses
}

func (f *forceCall) Validate(problems *errs.Problems) {
	f.client.validateDaemon(problems)
	problems.Include("", f.spec.Validate())
}

func (f *forceCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if f.listenFailure != "" {
		// The daemon now reads inactive, would not survive a restart, and loses the swarm to the
		// next failed init. So start the manager again, on its default addresses.
		return f.plan(endpoints{}), nil
	}
	if err := f.readState(ctx); err != nil {
		return plan, err
	}
	if err := f.checkAutolock(); err != nil {
		return plan, err
	}
	switch others := len(f.others); {
	case f.local.state == manager && others == 0 && f.hadOthers && past.Unclear():
		return plan, nil
	case f.local.state == manager && others > 0 && !f.spec.DropManagers:
		return plan, errs.Refused("the swarm has its quorum, or has not yet noticed the loss, "+
			"and %d other managers would drop out; demote them with EnsureNode, or set DropManagers", others)
	default:
		return f.plan(f.spec.endpoints()), nil
	}
}

// readState reads the manager, and all of the swarm that can be read.
func (f *forceCall) readState(ctx context.Context) (err error) {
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
			others["managers["+assigned(peer.NodeID)+"]"] = peer.Addr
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

func (f *forceCall) plan(wanted endpoints) converge.Plan {
	at := wanted
	if self, ok := f.local.self(); ok {
		at.advertise, at.listen = cmp.Or(at.advertise, self.Addr), cmp.Or(at.listen, ":"+addressOf(self.Addr).port)
	}
	at = at.forDaemon()
	step := converge.Step{
		Name: stepInit, Action: ensure.Updated, Unrepeatable: true,
		Changes: slices.Concat([]ensure.Change{stateChange(f.local.state, "only manager, restarted")}, f.others, at.changes(nil)),
		Write:   func(ctx context.Context) converge.Outcome { return f.force(ctx, at) },
	}
	if len(f.others) > 0 {
		step.Warnings = append(step.Warnings, "the other managers drop out; have each leave before it reaches the rest, then remove it with RemoveNode")
	}
	if wanted.listen == "" || wanted.dataPath == "" {
		step.Warnings = append(step.Warnings, "any ListenAddr or DataPathAddr that the manager had, and that is not given again, goes back to its default")
	}
	return converge.Plan{Steps: []converge.Step{step}}
}

// Settle does not wait for a CA rotation, which the lost managers would block.
func (f *forceCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if err := f.read(ctx); err != nil || f.listenFailure == "" {
		return converge.Failed(awaitManager(err))
	}
	return converge.Failed(errs.Refused("listenAddr: the manager could not listen there, so it came back on its default addresses; "+
		"correct ListenAddr and call again: %s", f.listenFailure))
}

func (f *forceCall) checkAutolock() error {
	const harm = "Docker would stop the manager and fail to start it again"
	switch {
	case f.live.Spec.EncryptionConfig.AutoLockManagers:
		return errs.Refused("autolock is on, under which %s; turn it off with EnsureCluster first", harm)
	case f.local.state == leaderless && !f.spec.AutolockIsOff:
		return errs.Refused(
			"without quorum it cannot be read whether autolock is on, under which %s; set AutolockIsOff if you know that it is off", harm)
	default:
		return nil
	}
}

func (f *forceCall) force(ctx context.Context, at endpoints) converge.Outcome {
	const hazard = "until then do not create or join a swarm on this daemon, which can erase its present swarm"
	request := engine.InitRequest{ForceNewCluster: true, AdvertiseAddr: at.advertise, ListenAddr: at.listen, DataPathAddr: at.dataPath}

	// Once the manager is back, the daemon overwrites the rotation counter with the request's, and a
	// different counter replaces the CA. Without quorum the counter cannot be read. So the request has
	// a setting that is sure to be refused, which stops that last step and leaves the spec as it is.
	request.Spec.CAConfig = engine.CAConfig{NodeCertExpiry: time.Nanosecond, ForceRotate: f.live.Spec.CAConfig.ForceRotate}

	f.hadOthers = f.hadOthers || len(f.others) > 0
	switch err := f.client.api.Init(ctx, request); {
	case err == nil, dockerapi.MessageContains(err, "minimum certificate expiry"):
		return converge.Done()
	case dockerapi.MessageContains(err, "needs to be unlocked"):
		return converge.Failed(errs.Refused("autolock is on, and the manager has stopped; restart the daemon and call EnsureUnlocked, and %s: %w", hazard, err))
	case dockerapi.MessageContains(err, dockerapi.CannotListen) && f.listenFailure == "":
		// Not WriteFailed: the manager must be started again even if the caller has turned those retries off.
		f.listenFailure = err.Error()
		return converge.Retry(retry.Transitioning, err)
	case dockerapi.MessageContains(err, "manager stopped"):
		return converge.Failed(errs.Refused("the manager cannot start, and its daemon reads inactive; "+
			"fix the cause and run `docker swarm init --force-new-cluster` there, and %s: %w", hazard, err))
	case dockerapi.Status(err) == http.StatusBadRequest:
		return converge.Failed(errs.Invalid("", "%w; the manager has stopped, so restart the daemon before trying again", err))
	default:
		return dockerapi.WriteOutcome(err)
	}
}

package swarmtest

import (
	"net"
	"net/http"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/system"
)

const (
	textLocked   = `Swarm is encrypted and needs to be unlocked before it can be used. Please use "docker swarm unlock" to unlock it.`
	textInactive = `This node is not a swarm manager. Use "docker swarm init" or "docker swarm join" to connect this node to swarm and try again.`
	textWorker   = `This node is not a swarm manager. Worker nodes can't be used to view or modify cluster state.`
	textMember   = `This node is already part of a swarm. Use "docker swarm leave" to leave this swarm and join another one.`
)

// daemon is one host.
type daemon struct {
	network        *network
	hostname, addr string
	disconnected   bool
	stopping       bool

	membership
}

// membership is all that a daemon forgets when it leaves.
type membership struct {
	cluster   *cluster
	nodeID    string
	advertise string // host and port
	manager   bool
	lockKey   string // the unlock key that it last learned

	joining   *backgroundJoin
	failure   string // of a background join
	restarted bool   // and has reached no leader since
	locked    bool
	stopped   bool // by a refused ForceNewCluster
	hidden    bool // by stopping, or by a ForceNewCluster that could not start: it reads inactive, with its data intact
}

func (d *daemon) inactive() bool {
	return d.hidden || d.cluster == nil && d.joining == nil && d.failure == ""
}

// running reports whether the daemon takes part in a swarm.
func (d *daemon) running() bool { return d.cluster != nil && !d.locked && !d.stopped && !d.hidden }

func (d *daemon) reaches(other *daemon) bool {
	return d == other || !d.disconnected && !other.disconnected
}

// sees returns the running daemon of a node, or nil if d cannot reach it.
func (d *daemon) sees(n *node) *daemon {
	i := slices.IndexFunc(d.network.daemons, func(other *daemon) bool {
		return other.cluster == d.cluster && other.nodeID == n.ID && other.running() && d.reaches(other)
	})
	if i < 0 {
		return nil
	}
	return d.network.daemons[i]
}

func (d *daemon) hasQuorum() bool {
	if !d.running() || !d.manager {
		return false
	}
	members := d.cluster.raft()
	seen := slices.DeleteFunc(slices.Clone(members), func(n *node) bool { return d.sees(n) == nil })
	return len(seen) > len(members)/2
}

func (d *daemon) checkManager() *Fault {
	switch {
	case d.locked:
		return refusal(http.StatusServiceUnavailable, textLocked)
	case d.inactive() || d.failure != "":
		return refusal(http.StatusServiceUnavailable, textInactive)
	case !d.manager:
		return refusal(http.StatusServiceUnavailable, textWorker)
	default:
		return nil
	}
}

func (d *daemon) checkQuorum() *Fault {
	switch {
	case d.stopped:
		return rpcRefusal(http.StatusInternalServerError, "Canceled", "grpc: the client connection is closing")
	case !d.hasQuorum():
		return rpcRefusal(http.StatusInternalServerError, "Unknown",
			"The swarm does not have a leader. It's possible that too few managers are online. Make sure more than half of the managers are online.")
	default:
		return nil
	}
}

func (d *daemon) restart() {
	d.stopping, d.stopped, d.hidden, d.restarted = false, false, false, d.cluster != nil
	d.locked = d.manager && d.lockKey != ""
}

func (d *daemon) info(request) (any, *Fault) {
	return system.Info{Name: d.hostname, OSType: "linux", Swarm: d.swarmInfo()}, nil
}

func (d *daemon) swarmInfo() engine.Info {
	info := engine.Info{LocalNodeState: engine.LocalNodeStateActive}
	info.NodeAddr, _, _ = net.SplitHostPort(d.advertise)
	switch {
	case d.inactive():
		return engine.Info{LocalNodeState: engine.LocalNodeStateInactive}
	case d.locked:
		return engine.Info{LocalNodeState: engine.LocalNodeStateLocked, Error: textLocked}
	case d.failure != "":
		return engine.Info{LocalNodeState: engine.LocalNodeStateError, Error: d.failure}
	case d.joining != nil:
		return engine.Info{LocalNodeState: engine.LocalNodeStatePending, RemoteManagers: []engine.Peer{{Addr: d.joining.remote}}}
	case d.restarted:
		info.LocalNodeState = engine.LocalNodeStatePending
	}

	if !d.stopped {
		info.NodeID = d.nodeID
		for _, member := range d.cluster.raft() {
			info.RemoteManagers = append(info.RemoteManagers, engine.Peer{NodeID: member.ID, Addr: member.ManagerStatus.Addr})
		}
	}
	if info.ControlAvailable = d.manager; d.manager {
		if failure := d.checkQuorum(); failure != nil {
			info.Cluster, info.Error = &engine.ClusterInfo{}, failure.Message
		} else {
			info.Cluster, info.Nodes, info.Managers = &d.cluster.ClusterInfo, len(d.cluster.nodes), len(d.cluster.raft())
		}
	}
	return info
}

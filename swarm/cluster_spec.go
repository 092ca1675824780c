package swarm

import (
	"cmp"
	"math"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// ClusterSpec is the wanted state of a swarm. An unset field is left alone, or in a new swarm takes
// Docker's default.
type ClusterSpec struct {
	// AdvertiseAddr is where other nodes reach this node: an IP address or an interface, with or
	// without a port. Empty lets the daemon detect it. AdvertiseAddr, ListenAddr, DataPathAddr, DataPathPort,
	// DefaultAddrPool, SubnetSize and Availability are used only when the swarm is created.
	AdvertiseAddr string
	// ListenAddr is where the manager listens, in the same forms as AdvertiseAddr. It defaults to 0.0.0.0:2377.
	ListenAddr string
	// DataPathAddr is the IP address or interface for overlay traffic. It defaults to AdvertiseAddr.
	DataPathAddr string
	// DataPathPort is the UDP port for overlay traffic, from 1024 to 49151. It defaults to 4789.
	DataPathPort int
	// DefaultAddrPool holds the CIDR prefixes that overlay networks get their subnets from. It
	// defaults to 10.0.0.0/8.
	DefaultAddrPool []string
	// SubnetSize is the prefix length of the subnets taken from DefaultAddrPool, up to 29. It defaults to 24.
	SubnetSize int
	// Availability is the first node's availability. Use [EnsureNode] to change it later.
	Availability Availability

	// Labels are the cluster's own, not its nodes'. They are merged with its existing labels.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is not in Labels, except those that start with "ensure.maintenance".
	ReplaceLabels bool

	// TaskHistoryRetentionLimit is how many ended tasks are kept for each slot or node. A negative
	// number keeps all.
	TaskHistoryRetentionLimit *int
	// SnapshotInterval is the number of log entries between Raft snapshots.
	SnapshotInterval int
	// KeepOldSnapshots is the number of snapshots kept besides the current one.
	KeepOldSnapshots *int
	// LogEntriesForSlowFollowers is the number of log entries kept after a snapshot.
	LogEntriesForSlowFollowers int
	// ElectionTick and HeartbeatTick are stored, but Raft takes its ticks from each daemon's
	// own configuration.
	ElectionTick, HeartbeatTick int
	// DispatcherHeartbeatPeriod is how often nodes report. A node that misses three reports is marked down.
	DispatcherHeartbeatPeriod time.Duration
	// NodeCertExpiry is how long a node's certificate is valid: an hour or more.
	NodeCertExpiry time.Duration

	// ExternalCAs sign the nodes' certificates, and are tried in order. Nil leaves them alone.
	ExternalCAs []ExternalCA
	// SigningCACert is the wanted root certificate, as PEM text. A certificate other than the swarm's
	// present root starts a rotation, which replaces both join tokens. It needs SigningCAKey or ExternalCAs.
	SigningCACert string
	// SigningCAKey is the private key of SigningCACert, as unencrypted PEM text.
	SigningCAKey ensure.Secret
	// CAForceRotate is a counter. Any change of it, up or down, rotates to a CA that Docker
	// generates, unless SigningCACert is given.
	CAForceRotate *int

	// AutolockManagers makes a manager need the unlock key after each restart. Store the result's
	// key: without the key, a swarm whose managers have all restarted is lost.
	AutolockManagers *bool
}

// ExternalCA is a service that signs certificates for the swarm, by the CFSSL protocol.
type ExternalCA struct {
	// URL is where requests go. Reports and results show any password in it as "xxxxx".
	// A spec with that password is invalid.
	URL string `json:"url"`
	// CACert is the root that the external CA signs with, as PEM text. Empty means the swarm's current root.
	CACert string `json:"caCert,omitempty"`
	// Options are passed to the protocol's driver.
	Options map[string]string `json:"options,omitempty"`
}

const (
	defaultAddrPool   = "10.0.0.0/8"
	defaultSubnetSize = 24
)

func (s ClusterSpec) endpoints() endpoints {
	return endpoints{s.AdvertiseAddr, s.ListenAddr, s.DataPathAddr}
}

func (s ClusterSpec) labels() labelEdit { return labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels} }

// addrPool returns the pool to create the swarm with. The daemon ignores a subnet size without a pool.
func (s ClusterSpec) addrPool() []string {
	switch {
	case len(s.DefaultAddrPool) > 0:
		return s.DefaultAddrPool
	case s.SubnetSize != 0:
		return []string{defaultAddrPool}
	default:
		return nil
	}
}

// subnetSize never leaves a pool without a size. Docker 29 accepts such a swarm, and then allocates no network at all.
func (s ClusterSpec) subnetSize() uint32 {
	if s.addrPool() == nil {
		return 0
	}
	return uint32(cmp.Or(s.SubnetSize, defaultSubnetSize)) //nolint:gosec // validated
}

// Validate returns the [ensure.InvalidError] that [EnsureCluster] would return for s, or nil. It sends no request.
func (s ClusterSpec) Validate() error {
	var problems errs.Problems
	s.endpoints().validate(&problems)
	s.validateNetworking(&problems)
	s.Availability.normal().validate(&problems)
	s.labels().validate(&problems)
	s.validateNumbers(&problems)
	for i, ca := range s.ExternalCAs {
		ca.validate(&problems, "externalCAs["+strconv.Itoa(i)+"]")
	}
	parseSigningCA(&problems, s)
	return problems.Err()
}

func (s ClusterSpec) validateNetworking(problems *errs.Problems) {
	const minPort, maxPort, maxSubnetSize = 1024, 49151, 29
	if s.DataPathPort != 0 && (s.DataPathPort < minPort || s.DataPathPort > maxPort) {
		problems.Add("dataPathPort", "%d must be from %d to %d", s.DataPathPort, minPort, maxPort)
	}
	if s.SubnetSize < 0 || s.SubnetSize > maxSubnetSize {
		problems.Add("subnetSize", "%d must be a prefix length, up to %d", s.SubnetSize, maxSubnetSize)
	}
	size := cmp.Or(max(s.SubnetSize, 0), defaultSubnetSize)
	for _, text := range s.addrPool() {
		if pool, err := netip.ParsePrefix(text); err != nil {
			problems.Add("defaultAddrPool", "%q is not a CIDR prefix such as 10.20.0.0/16", text)
		} else if pool.Bits() > size {
			problems.Add("defaultAddrPool", "%s is smaller than one subnet of SubnetSize %d", text, size)
		}
	}
}

func (s ClusterSpec) validateNumbers(problems *errs.Problems) {
	for _, number := range []struct {
		field string
		value *int
		limit int
	}{
		{"snapshotInterval", &s.SnapshotInterval, math.MaxInt},
		{"keepOldSnapshots", s.KeepOldSnapshots, math.MaxInt},
		{"logEntriesForSlowFollowers", &s.LogEntriesForSlowFollowers, math.MaxInt},
		{"electionTick", &s.ElectionTick, math.MaxInt32},
		{"heartbeatTick", &s.HeartbeatTick, math.MaxInt32},
		{"caForceRotate", s.CAForceRotate, math.MaxInt},
	} {
		if number.value != nil && (*number.value < 0 || *number.value > number.limit) {
			problems.Add(number.field, "%d must be from 0 to %d", *number.value, number.limit)
		}
	}
	if period := s.DispatcherHeartbeatPeriod; period != 0 && period < time.Millisecond {
		problems.Add("dispatcherHeartbeatPeriod", "%s would keep every node down; write it with a unit, as in 5*time.Second", period)
	}
	if s.NodeCertExpiry != 0 && s.NodeCertExpiry < time.Hour {
		problems.Add("nodeCertExpiry", "%s must be an hour or more", s.NodeCertExpiry)
	}
}

func (ca ExternalCA) validate(problems *errs.Problems, field string) {
	// The text stays out of the error, as it may hold a password.
	if u, err := url.Parse(ca.URL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		problems.Add(field+".url", "must have the form https://host/path")
	}
	if _, password := splitPassword(ca.URL); password == withheld {
		problems.Add(field+".url", "has %q, which marks a withheld password; give the real password", withheld)
	}
	if ca.CACert != "" {
		if _, err := parseCertificate(ca.CACert); err != nil {
			problems.Add(field+".caCert", "%v", err)
		}
	}
}

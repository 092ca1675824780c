package swarm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// invalid requires each spec to be refused with its key in the error, before any request.
func invalid[Spec, Result any](h *host, f function[Spec, Result], specs map[string]Spec) {
	h.t.Helper()
	for text, spec := range specs {
		assert.Empty(h.t, h.sent(func() { refused(h, f, spec, ensure.ErrInvalid, text) }), text)
	}
}

func TestInvalidClusterSpecs(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		cert, key := newCA(t, 10*year)
		otherCert, otherKey := newCA(t, 10*year)
		invalid(hosts[0], swarm.EnsureCluster, map[string]swarm.ClusterSpec{
			`"10.0.0.256": it is neither`:      {AdvertiseAddr: "10.0.0.256"},
			`"10.0.0.1/24": it is neither`:     {AdvertiseAddr: "10.0.0.1/24"},
			`"eth0\n": it is neither`:          {AdvertiseAddr: "eth0\n"},
			`"tcp://10.0.0.1": its port`:       {AdvertiseAddr: "tcp://10.0.0.1"},
			`"0.0.0.0" must name one`:          {AdvertiseAddr: "0.0.0.0"},
			"does not resolve host names":      {AdvertiseAddr: "manager-1.example.com"},
			`ListenAddr ":70000": its port`:    {ListenAddr: ":70000"},
			"takes no port":                    {DataPathAddr: "eth0:4789"},
			"DataPathPort 80":                  {DataPathPort: 80},
			"not a CIDR prefix":                {DefaultAddrPool: []string{"10.0.0.0"}},
			"smaller than one subnet":          {DefaultAddrPool: []string{"10.0.0.0/25"}},
			"SubnetSize 30":                    {SubnetSize: 30},
			`Availability "off"`:               {Availability: "off"},
			"not valid UTF-8":                  {Labels: map[string]string{"a": "\xff"}},
			"both Labels and RemoveLabels":     {Labels: map[string]string{"a": "b"}, RemoveLabels: []string{"a"}},
			"SnapshotInterval -1":              {SnapshotInterval: -1},
			"CAForceRotate -1":                 {CAForceRotate: new(-1)},
			"5ns would keep every node down":   {DispatcherHeartbeatPeriod: 5},
			"NodeCertExpiry 59m0s":             {NodeCertExpiry: 59 * time.Minute},
			"ExternalCAs[0].URL":               {ExternalCAs: []swarm.ExternalCA{{URL: "ca.example.com"}}},
			"ExternalCAs[0].CACert holds no":   {ExternalCAs: []swarm.ExternalCA{{URL: "https://ca.example.com", CACert: "ca.pem"}}},
			"SigningCACert holds no PEM":       withCA("/etc/ssl/ca.pem", key),
			"holds 2 certificates":             withCA(cert+otherCert, key),
			"not a valid certificate":          withCA(strings.ReplaceAll(key, "EC PRIVATE KEY", "CERTIFICATE"), key),
			"SigningCAKey holds no PEM":        withCA(cert, "/etc/ssl/ca.key"),
			"holds 2 private keys":             withCA(cert, key+otherKey),
			"is encrypted":                     withCA(cert, strings.ReplaceAll(key, "EC PRIVATE", "ENCRYPTED PRIVATE")),
			"is not the key of":                withCA(cert, otherKey),
			"SigningCAKey needs its":           withCA("", key),
			"SigningCACert needs its":          withCA(cert, ""),
			"up to 29; SnapshotInterval -1 mu": {SubnetSize: 30, SnapshotInterval: -1},
		})
	})
}

func TestInvalidSpecs(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		token := ensure.NewSecret("SWMTKN-1-" + strings.Repeat("a", 50) + "-" + strings.Repeat("b", 25))
		cut := ensure.NewSecret(token.Reveal()[:70])
		invalid(h, swarm.EnsureJoined, map[string]swarm.JoinSpec{
			"give RemoteAddrs and Token": {Token: token},
			"Token is not a join token":  through(cut, "m1"),
			"must name a manager's host": through(token, ":2377"),
			`"m1,m2": it is neither`:     through(token, "m1,m2"),
			"Manager must come from":     {Manager: &swarm.Client{}},
			`Role "leader"`:              {Manager: h.client, Role: "leader"},
		})
		_, err := swarm.EnsureJoined(t.Context(), h.client, through(cut, "m1"), nil)
		require.NotContains(t, err.Error(), "aaaaaa")

		invalid(h, swarm.EnsureLeft, map[string]swarm.LeaveSpec{"need Force too": {EraseSwarm: true}})
		invalid(h, swarm.EnsureUnlocked, map[string]swarm.UnlockSpec{"not an unlock key": {Key: token}, "SWMKEY-1-": {}})
		invalid(h, swarm.Rotate, map[string]swarm.RotateSpec{"at least one": {}})
		invalid(h, swarm.ForceNewCluster, map[string]swarm.ForceNewClusterSpec{"ListenAddr": {ListenAddr: "1.2.3"}})
		invalid(h, swarm.EnsureNode, map[string]swarm.NodeSpec{"exact host name": {}, `Role "boss"`: {Node: "a", Role: "boss"}})
		invalid(h, swarm.RemoveNode, map[string]swarm.NodeRemoval{
			`Node "a\n"`: {Node: "a\n", Force: true}, "set one of them": {Node: "a", Force: true, AllDown: true},
		})
	})
}

func TestAddressForms(t *testing.T) {
	for _, c := range []struct{ advertise, listen, want string }{
		{"", "", `"ListenAddr":"0.0.0.0:2377","AdvertiseAddr":""`},
		{"2001:DB8::1", "::", `"ListenAddr":"[::]:2377","AdvertiseAddr":"2001:db8::1"`},
		{"[2001:db8::1]", "[::]:3000", `"ListenAddr":"[::]:3000","AdvertiseAddr":"2001:db8::1"`},
		{"[2001:db8::1]:3000", "eth0", `"ListenAddr":"eth0:2377","AdvertiseAddr":"[2001:db8::1]:3000"`},
	} {
		onFakes(t, 1, func(t *testing.T, hosts []*host) {
			hosts[0].ensureCluster(swarm.ClusterSpec{AdvertiseAddr: c.advertise, ListenAddr: c.listen})
			assert.Contains(t, string(hosts[0].fake.Calls()[3].Input), c.want)
		})
	}
}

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

// invalid requires each spec to be refused with its key in the error, before any request, and Validate to find the same.
func invalid[Spec interface{ Validate() error }, Result any](h *host, f function[Spec, Result], specs map[string]Spec) {
	h.t.Helper()
	for text, spec := range specs {
		assert.Empty(h.t, h.sent(func() { refused(h, f, spec, ensure.ErrInvalid, text) }), text)
		var alone, inCall *ensure.InvalidError
		_, err := f(h.t.Context(), h.client, spec, nil)
		require.ErrorAs(h.t, err, &inCall)
		require.ErrorAs(h.t, spec.Validate(), &alone)
		assert.Equal(h.t, inCall, alone)
	}
}

func TestInvalidClusterSpecs(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		cert, key := newCA(t, 10*year)
		otherCert, otherKey := newCA(t, 10*year)
		invalid(hosts[0], swarm.EnsureCluster, map[string]swarm.ClusterSpec{
			`"10.0.0.256": it is neither`:       {AdvertiseAddr: "10.0.0.256"},
			`"10.0.0.1/24": it is neither`:      {AdvertiseAddr: "10.0.0.1/24"},
			`"eth0\n": it is neither`:           {AdvertiseAddr: "eth0\n"},
			`"tcp://10.0.0.1": its port`:        {AdvertiseAddr: "tcp://10.0.0.1"},
			`"0.0.0.0" must name one`:           {AdvertiseAddr: "0.0.0.0"},
			"does not resolve host names":       {AdvertiseAddr: "manager-1.example.com"},
			`listenAddr: ":70000": its port`:    {ListenAddr: ":70000"},
			"takes no port":                     {DataPathAddr: "eth0:4789"},
			"dataPathPort: 80":                  {DataPathPort: 80},
			"not a CIDR prefix":                 {DefaultAddrPool: []string{"10.0.0.0"}},
			"smaller than one subnet":           {DefaultAddrPool: []string{"10.0.0.0/25"}},
			"subnetSize: 30":                    {SubnetSize: 30},
			`availability: "off"`:               {Availability: "off"},
			"not valid UTF-8":                   {Labels: map[string]string{"a": "\xff"}},
			"labels[a]: is both set and":        {Labels: map[string]string{"a": "b"}, RemoveLabels: []string{"a"}},
			"snapshotInterval: -1":              {SnapshotInterval: -1},
			"caForceRotate: -1":                 {CAForceRotate: new(-1)},
			"5ns would keep every node down":    {DispatcherHeartbeatPeriod: 5},
			"nodeCertExpiry: 59m0s":             {NodeCertExpiry: 59 * time.Minute},
			"externalCAs[0].url":                {ExternalCAs: []swarm.ExternalCA{{URL: "ca.example.com"}}},
			"externalCAs[0].caCert: holds no":   {ExternalCAs: []swarm.ExternalCA{{URL: "https://ca.example.com", CACert: "ca.pem"}}},
			"signingCACert: holds no PEM":       withCA("/etc/ssl/ca.pem", key),
			"holds 2 certificates":              withCA(cert+otherCert, key),
			"not a valid certificate":           withCA(strings.ReplaceAll(key, "EC PRIVATE KEY", "CERTIFICATE"), key),
			"signingCAKey: holds no PEM":        withCA(cert, "/etc/ssl/ca.key"),
			"holds 2 private keys":              withCA(cert, key+otherKey),
			"is encrypted":                      withCA(cert, strings.ReplaceAll(key, "EC PRIVATE", "ENCRYPTED PRIVATE")),
			"is not the key of":                 withCA(cert, otherKey),
			"signingCAKey: needs its":           withCA("", key),
			"signingCACert: needs its":          withCA(cert, ""),
			"up to 29; snapshotInterval: -1 mu": {SubnetSize: 30, SnapshotInterval: -1},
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
			"token: is not a join token": through(cut, "m1"),
			"must name a manager's host": through(token, ":2377"),
			`"m1,m2": it is neither`:     through(token, "m1,m2"),
			"manager: must come from":    {Manager: &swarm.Client{}},
			`role: "leader"`:             {Manager: h.client, Role: "leader"},
		})
		_, err := swarm.EnsureJoined(t.Context(), h.client, through(cut, "m1"), nil)
		require.NotContains(t, err.Error(), "aaaaaa")

		invalid(h, swarm.EnsureLeft, map[string]swarm.LeaveSpec{"force: must be set too": {EraseSwarm: true}})
		invalid(h, swarm.EnsureUnlocked, map[string]swarm.UnlockSpec{"not an unlock key": {Key: token}, "SWMKEY-1-": {}})
		invalid(h, swarm.Rotate, map[string]swarm.RotateSpec{"at least one": {}})
		invalid(h, swarm.ForceNewCluster, map[string]swarm.ForceNewClusterSpec{"listenAddr": {ListenAddr: "1.2.3"}})
		invalid(h, swarm.EnsureNode, map[string]swarm.NodeSpec{"exact host name": {}, `role: "boss"`: {Node: "a", Role: "boss"}})
		invalid(h, swarm.RemoveNode, map[string]swarm.NodeRemoval{
			`node: "a\n"`: {Node: "a\n", Force: true}, "set only one of": {Node: "a", Force: true, AllDown: true},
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

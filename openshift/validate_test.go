package openshift_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

// invalid requires each spec to be refused with its key in the error, before any request.
// The spec's own Validate must find the same problems.
func invalid[Spec interface{ Validate() error }, Result any](c *cluster, f function[Spec, Result], specs map[string]Spec) {
	c.Helper()
	for text, spec := range specs {
		assert.Empty(c, c.sent(func() { refused(c, f, spec, ensure.ErrInvalid, text) }), text)
		_, err := f(c.Context(), c.client, spec, nil)
		var ofCall, ofSpec *ensure.InvalidError
		require.ErrorAs(c, err, &ofCall, text)
		require.ErrorAs(c, spec.Validate(), &ofSpec, text)
		assert.Equal(c, ofCall.Problems, ofSpec.Problems)
		assert.NotEmpty(c, ofSpec.Problems[0].Field, text)
	}
}

func TestInvalidNodeSpecs(t *testing.T) {
	specs := map[string]openshift.NodeSpec{
		`hostIP: "192.0.2.256"`:                      {HostIP: "192.0.2.256"},
		`hostIP: "0.0.0.0"`:                          {HostIP: "0.0.0.0"},
		"not an InternalIP in Addresses":             {HostIP: "192.0.2.1", Addresses: internalIPs("192.0.2.2")},
		`"not an ip" is not an IP`:                   {Addresses: internalIPs("not an ip")},
		"2001:DB8::1 twice":                          {Addresses: internalIPs("2001:db8::1", "2001:DB8::1")},
		"needs a Type":                               {Addresses: []corev1.NodeAddress{{Address: "a"}}},
		"is not a host name":                         {Addresses: []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a\n"}}},
		"did you mean 512Mi?":                        {Memory: "512m"},
		`memory: "1GB" is not a quantity`:            {Memory: "1GB"},
		`memory: "Gi" is not`:                        {Memory: "Gi"},
		`"1e999999999" is not`:                       {CPU: "1e999999999"},
		"is negative":                                {CPU: "-1"},
		"must be a whole number":                     {Capacity: texts{"example.com/gpu": "0.5"}},
		"allocatable[pods]":                          {Allocatable: texts{"pods": "1.5"}},
		"a resource's name":                          {Capacity: texts{"Bad Name": "1"}},
		"capacity[cpu]: the resource is given twice": {CPU: "1", Capacity: texts{"cpu": "1"}},
		"in RemoveResources too":                     {CPU: "1", RemoveResources: []string{"cpu"}},
		"labels[a b]: the key":                       {Labels: texts{"a b": ""}},
		"labels[a]":                                  {Labels: texts{"a": strings.Repeat("x", 64)}},
		"Labels and RemoveLabels":                    {Labels: texts{"a": ""}, RemoveLabels: []string{"a"}},
		"annotations[/]: the key":                    {Annotations: texts{"/": ""}},
		"not valid UTF-8":                            {Annotations: texts{"a": "\xff"}},
		"and RemoveAnnotations":                      {Annotations: texts{"a": ""}, RemoveAnnotations: []string{"a"}},
		"larger than limit":                          {Annotations: texts{"a": strings.Repeat("x", 1<<20)}},
		`effect "noschedule"`:                        {Taints: []corev1.Taint{{Key: "a", Effect: "noschedule"}}},
		`effect ""`:                                  {Taints: []corev1.Taint{{Key: "a"}}},
		`value "a b"`:                                {Taints: []corev1.Taint{{Key: "a", Value: "a b"}}},
		"a:NoSchedule twice":                         {Taints: []corev1.Taint{noSchedule("a"), noSchedule("a")}},
		"Taints and RemoveTaints":                    {Taints: []corev1.Taint{noSchedule("a")}, RemoveTaints: []corev1.Taint{{Key: "a"}}},
		"belongs to the node controller":             {RemoveTaints: []corev1.Taint{{Key: corev1.TaintNodeNotReady}}},
		`removeTaints[]: the key ""`:                 {RemoveTaints: []corev1.Taint{{}}},
		"not a CIDR prefix":                          {PodCIDRs: []string{"10.0.0.0"}},
		"10.1.0.0/120 is a second":                   {PodCIDRs: []string{"10.0.0.0/24", "::ffff:10.1.0.0/120"}},
		"providerID: not valid UTF-8":                {ProviderID: "\xff"},
		"is a second":                                {PodCIDRs: []string{"10.0.0.0/24", "10.1.0.0/24"}},
	}
	for text, spec := range specs {
		spec.Name = "node"
		specs[text] = spec
	}
	for _, name := range []string{"", "my_node", "node.", "../pods", "a/status", strings.Repeat("a", 254)} {
		specs[`name: "`+name+`"`] = openshift.NodeSpec{Name: name}
	}
	specs[`final dot; hostIP: "x"`] = openshift.NodeSpec{HostIP: "x"}
	onFake(t, func(c *cluster) { invalid(c, openshift.EnsureNode, specs) })
}

func TestWhatTheServerTakesIsNotRefused(t *testing.T) {
	for name, spec := range map[string]openshift.NodeSpec{
		"the server's spelling of 0.1Gi": {Memory: "107374182400m"},
		"a command's output":             {CPU: "4\n"},
		"no memory":                      {Memory: "0m"},
		"a fraction of a quota's name":   {Capacity: texts{"requests.example.com/a": "0.5"}},
		"two spellings of a host name": {Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalDNS, Address: "a.example.com"}, {Type: corev1.NodeInternalDNS, Address: "A.example.com."},
		}},
		"effects that the node controller leaves alone": {Taints: []corev1.Taint{
			{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoExecute}, {Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectPreferNoSchedule},
		}},
		"a value on a taint to remove": {RemoveTaints: []corev1.Taint{{Key: "a", Value: "*"}}},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(c *cluster) {
				spec := spec
				spec.Name = c.name
				once(c, openshift.EnsureNode, spec, ensure.Created)
				c.report(corev1.ConditionTrue, "1")
				c.until("the node controller act", func() bool {
					return c.fake != nil || !slices.Contains(c.node().Spec.Taints, noSchedule(corev1.TaintNodeNotReady))
				})
				once(c, openshift.EnsureNode, spec, ensure.Unchanged)
			})
		})
	}
}

func TestServingCertificateForANameWithAnUnderscore(t *testing.T) {
	withNode(t, func(c *cluster) {
		r := c.servingRequest("a")
		r.DNSNames, r.IPAddresses = []string{"rack_1.example.com"}, nil
		c.ask(r)
		twice(c, openshift.EnsureCertificatesApproved, openshift.CertificateSpec{Node: c.name, Addresses: r.DNSNames}, ensure.Updated)
	})
}

func TestAnnotationsTooLargeTogetherWithTheNodes(t *testing.T) {
	withNode(t, func(c *cluster) {
		large := strings.Repeat("x", 150<<10)
		c.mark(nil, texts{"theirs": large})
		refused(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Annotations: texts{"mine": large}}, ensure.ErrInvalid, "larger than limit")
	})
}

func TestInvalidSpecs(t *testing.T) {
	onFake(t, func(c *cluster) {
		invalid(c, openshift.EnsureDrained, map[string]openshift.DrainSpec{`node: ""`: {}, "parallelism: -1": {Node: "a", Parallelism: -1}})
		invalid(c, openshift.RemoveNode, map[string]openshift.NodeRemoval{
			`name: ""`: {Force: true}, "is not Name": {Name: "a", Drain: &openshift.DrainSpec{Node: "b"}},
			"not both":              {Name: "a", Force: true, Drain: &openshift.DrainSpec{}},
			"drain.parallelism: -1": {Name: "a", Drain: &openshift.DrainSpec{Parallelism: -1}},
		})
		invalid(c, openshift.WaitForNode, map[string]openshift.NodeWait{`name: ""`: {}, "not both": {Name: "a", OnlyExists: true, PreviousBootID: "1"},
			"machineConfigDone:": {Name: "a", OnlyExists: true, MachineConfigDone: true}})
		invalid(c, openshift.EnsureCertificatesApproved, map[string]openshift.CertificateSpec{
			`node: ""`: {}, "neither an IP address nor": {Node: "a", Addresses: []string{"*.example.com"}},
		})
	})
}

func TestValidSpecsValidate(t *testing.T) {
	for _, spec := range []interface{ Validate() error }{
		openshift.NodeSpec{Name: "Node", CPU: "1"}, openshift.NodeWait{Name: "Node"}, openshift.DrainSpec{Node: "Node"},
		openshift.NodeRemoval{Name: "Node", Drain: &openshift.DrainSpec{Node: "NODE"}}, openshift.CertificateSpec{Node: "Node"},
	} {
		assert.NoError(t, spec.Validate())
	}
}

func TestParseResources(t *testing.T) {
	const clean = `{"capacity": {"cpu": 1, "memory": 1073741824, "example.com/a_B": "2"}}`
	want := openshift.NodeSpec{Capacity: map[string]string{"cpu": "1", "memory": "1073741824", "example.com/a_B": "2"}}
	for _, text := range []string{
		clean, "\uFEFF" + clean + "\r\n", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"capacity:\r\n  cpu: 1\r\n  memory: 1073741824\r\n  example.com/a_B: 2\r\n",
	} {
		spec, err := openshift.ParseResources([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, spec)
	}
	for text, cause := range map[string]string{
		"": "empty", `{"cpu": 1}`: "cpu", `{"capacty": {}}`: "capacity", `{"capacity": {"cpu": 1, "cpu": 2}}`: "repeated",
		`{"capacity": {"memory": "512m"}}`: "512Mi", `{"capacity": {"cpu": [1]}}`: "line 1", `{"capacity": {"cpu": null}}`: "cpu",
	} {
		_, err := openshift.ParseResources([]byte(text))
		require.ErrorIs(t, err, ensure.ErrInvalid, text)
		require.ErrorAs(t, err, new(*ensure.InvalidError), text)
		require.ErrorContains(t, err, cause)
	}
}

func FuzzParseResources(f *testing.F) {
	f.Add([]byte(`{"capacity": {"cpu": 0.5, "memory": "1Gi"}, "allocatable": {"pods": 1e2}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := openshift.ParseResources(data); err != nil {
			require.ErrorIs(t, err, ensure.ErrInvalid)
		}
	})
}

package swarm_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

func keyedSecret(name, data, key string) swarm.SecretSpec {
	return swarm.SecretSpec{Name: name, Data: ensure.NewSecret(data), FingerprintKey: ensure.NewSecret(key)}
}

const fingerprintKey, otherKey = "0123456789abcdef", "another long random key"

func (h *host) secretWithLabel(name, fingerprint string) {
	h.raw(http.MethodPost, "/secrets/create", `{"Name": "`+name+`", "Data": "c2FtZQ==", "Labels": {"ensure.version-of": "pw", "ensure.fingerprint": "`+fingerprint+`"}}`)
}

func TestKeyedFingerprint(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		// The format as it is stored for good, worked out with Python's hmac.
		h.secretWithLabel("golden", "v2.SALT.GvvGQSZquoSUedKSBDxJnZC4Hr69_im_RAc6f1cothY.rSXKCNvNQpoxheqTUPlRHMBUopON1SCXsN0XVyKPV14")
		once(h, swarm.EnsureSecret, keyedSecret("golden", "same", fingerprintKey), ensure.Unchanged)
		refused(h, swarm.EnsureSecret, keyedSecret("golden", "other", fingerprintKey), ensure.ErrImmutable, "data: differs")
		for _, key := range []string{otherKey, ""} {
			spec := keyedSecret("golden", "same", key)
			spec.AcceptUnknown = true
			refused(h, swarm.EnsureSecret, spec, ensure.ErrRefused, "made with another key")
		}
		refused(h, swarm.EnsureSecret, keyedSecret("a", "same", "short"), ensure.ErrInvalid, "fingerprintKey: has 5 bytes")

		once(h, swarm.EnsureSecret, keyedSecret("old", "same", ""), ensure.Created)
		refused(h, swarm.EnsureSecret, keyedSecret("old", "other", fingerprintKey), ensure.ErrImmutable, "data: differs")
		assert.Equal(t, []string{"labels[ensure.fingerprint]"}, paths(twice(h, swarm.EnsureSecret, keyedSecret("old", "same", fingerprintKey), ensure.Updated).Report))
		assert.Regexp(t, `^v2\.\w{26}(\.[\w-]{43}){2}$`, get[engine.Secret](h, "/secrets/old").Spec.Labels["ensure.fingerprint"])

		versioned := func(key string) swarm.SecretSpec {
			spec := keyedSecret("db", "same", key)
			spec.Versioned = true
			return spec
		}
		twice(h, swarm.EnsureSecret, versioned(fingerprintKey), ensure.Created)
		assert.Equal(t, "db-v2", twice(h, swarm.EnsureSecret, versioned(otherKey), ensure.Created).Name)
		refused(h, swarm.EnsureSecret, versioned(""), ensure.ErrRefused, "set FingerprintKey")
	})
}

// pollCounter counts how often the slow hash looks at its context, which it does every 1,024 rounds.
type pollCounter struct {
	context.Context
	polls, endAfter int
	cancel          func()
}

func (p *pollCounter) Err() error {
	if p.polls++; p.polls == p.endAfter {
		p.cancel()
	}
	return p.Context.Err()
}

func TestSlowFingerprintIsBoundedAndHonoursTheContext(t *testing.T) {
	const pollsPerHash = 586
	hasher := swarm.NewHasher()
	hashes := func(endAfter int, salts ...string) (float64, error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		counter := &pollCounter{Context: ctx, endAfter: endAfter, cancel: cancel}
		err := hasher.Check(counter, salts)
		return float64(counter.polls) / pollsPerHash, err
	}
	done, err := hashes(10, "a")
	require.ErrorIs(t, err, context.Canceled)
	assert.Less(t, done, 0.02)

	assert.InDelta(t, 1, must(hashes(0, "a", "a", "a")), 0, "versions share a salt")
	assert.Zero(t, must(hashes(0, "a")), "a client remembers")
	assert.InDelta(t, 4, must(hashes(0, strings.Fields("b c d e f g h i")...)), 0, "a call tries four salts")
}

func TestUnnumberedFirstVersion(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		config := func(name, data string) swarm.ConfigSpec {
			return swarm.ConfigSpec{Name: name, Data: []byte(data), Versioned: true, UnnumberedFirst: true}
		}
		assert.Equal(t, "c", twice(h, swarm.EnsureConfig, config("c", "one"), ensure.Created).Name)
		assert.Equal(t, "c-v1", twice(h, swarm.EnsureConfig, config("c", "two"), ensure.Created).Name)
		assert.Equal(t, "c", once(h, swarm.EnsureConfig, config("c", "one"), ensure.Unchanged).Name)
		once(h, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "c"}, ensure.Removed)
		assert.Equal(t, "c-v2", twice(h, swarm.EnsureConfig, config("c", "one"), ensure.Created).Name)

		long := strings.Repeat("a", 64)
		once(h, swarm.EnsureConfig, config(long, "one"), ensure.Created)
		refused(h, swarm.EnsureConfig, config(long, "two"), ensure.ErrImmutable, "choose a shorter name")
		refused(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "c", Data: []byte("a"), UnnumberedFirst: true}, ensure.ErrInvalid, "needs Versioned")

		h.secretWithLabel("pw", "")
		secret := keyedSecret("pw", "a", fingerprintKey)
		secret.Versioned, secret.UnnumberedFirst, secret.AcceptUnknown = true, true, true
		assert.Contains(t, once(h, swarm.EnsureSecret, secret, ensure.Unchanged).Diff(), "cannot be known")
		secret.AcceptUnknown = false
		twice(h, swarm.EnsureSecret, secret, ensure.Created)
		secret.AcceptUnknown, secret.Data = true, ensure.NewSecret("b")
		assert.Equal(t, "pw-v2", twice(h, swarm.EnsureSecret, secret, ensure.Created).Name)
	})
}

// received returns how many bytes the daemon sends while act runs.
func (h *host) received(act func()) (size int) {
	h.on("", func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		h.daemon.ServeHTTP(reply, r)
		h.mu.Lock()
		size += reply.Body.Len()
		h.mu.Unlock()
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	act()
	h.on("/no such path", nil)
	return size
}

func TestUnchangedConfigOrNetworkReadsOnlyItself(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		const size = 30_000
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		version := func(i int) swarm.ConfigSpec { return conf(strings.Repeat(strconv.Itoa(i), size)) }
		labels := map[string]string{"padding": strings.Repeat("a", size)}
		for i := range 10 {
			once(h, swarm.EnsureConfig, version(i), ensure.Created)
			once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net" + strconv.Itoa(i), Labels: labels}, ensure.Created)
		}
		plain := version(0)
		plain.Versioned = false
		once(h, swarm.EnsureConfig, plain, ensure.Created)

		for _, spec := range []swarm.ConfigSpec{version(3), version(9), plain} {
			assert.Less(t, h.received(func() { assert.False(t, must(swarm.EnsureConfig(t.Context(), h.client, spec, nil)).Changed()) }), 2*size)
		}
		assert.Less(t, h.received(func() { must(swarm.EnsureNetwork(t.Context(), h.client, swarm.NetworkSpec{Name: "net3"}, nil)) }), 2*size)

		// A version that the first release created has no label to find it by.
		h.raw(http.MethodPost, "/configs/create", `{"Name": "conf-v20", "Data": "YQ==", "Labels": {"ensure.version-of": "conf", "team": "a"}}`)
		assert.Equal(t, "conf-v20", once(h, swarm.EnsureConfig, conf("a"), ensure.Unchanged).Name)
	})
}

package swarm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/errs"
)

// FuzzSpecText gives one text to each small parser of a spec. What one accepts must read back as itself,
// or a second call would see a change.
func FuzzSpecText(f *testing.F) {
	for _, seed := range []string{
		"[2001:db8::1]:2377", "eth0", "::ffff:192.0.2.1", "https://user:password@ca.example.com/sign", "docker.io/library/nginx",
		" node.labels.zone==a ", "cap_net_admin", "SWMTKN-1-" + strings.Repeat("a", 50) + "-" + strings.Repeat("b", 25),
		"\ufeff  -----BEGIN EC PRIVATE KEY-----\r\n  AAAA\r\n  -----END EC PRIVATE KEY-----",
		"-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n", "v1.salt.key",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseAddress(text); err == nil {
			require.Equal(t, parsed, addressOf(parsed.String()))
			require.Equal(t, parsed.withPort(), addressOf(parsed.withPort().String()))
		}
		if key, err := parseKey(text); err == nil {
			again, err := parseKey(key)
			require.NoError(t, err)
			require.Equal(t, key, again)
		}
		if certificate, err := parseCertificate(text); err == nil {
			require.Equal(t, fingerprint(text), fingerprint(encodeCertificate(certificate)))
		}
		if shown, password := splitPassword(text); password != "" {
			_, left := splitPassword(shown)
			require.Equal(t, withheld, left)
		}
		var problems errs.Problems
		if validateToken(&problems, text); problems.Err() == nil {
			require.False(t, tokenNamesCA(text, "another root"))
		}

		spec := ServiceSpec{
			Image: text, Hosts: []string{text}, Placement: Placement{Constraints: []string{text}}, Security: Security{CapAdd: []string{text}},
		}.normal()
		require.Equal(t, spec, spec.normal())
	})
}

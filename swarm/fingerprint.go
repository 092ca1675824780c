package swarm

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// These labels are stored on servers, so every later release must read them.
const (
	ownLabelPrefix = "ensure."

	// fingerprintLabel is on a secret. Whoever can list secrets sees the label, so it must not help to guess the data.
	// Salts are text, and hashes are in unpadded base64url.
	//
	//   - "v1.<salt>.<hash>": PBKDF2-HMAC-SHA256, in 600,000 rounds, of the SHA-256 of the data.
	//   - "v2.<salt>.<hash>.<check>": HMAC-SHA256, under the caller's key, of "data:<salt>:" and the data. The
	//     check is that of "key:<salt>:", and tells another key from other data.
	fingerprintLabel = ownLabelPrefix + "fingerprint"

	// digestLabel is on a version of a config, and holds the SHA-256 of its data in hexadecimal. A filter on the
	// label finds a version without reading the data of the other versions.
	digestLabel = ownLabelPrefix + "sha256"

	// versionLabel holds the name that a secret or config is a version of.
	versionLabel = ownLabelPrefix + "version-of"
)

const (
	slowFormat  = "v1"
	keyedFormat = "v2"

	minFingerprintKey = 16
	// maxSalts bounds the slow hashes of one call. The versions of one secret share a salt, so one is the rule.
	maxSalts = 4
)

// fingerprinter makes and checks the fingerprints of one secret's data.
type fingerprinter struct {
	data, key []byte
	hasher    *slowHasher
	salts     []string // that the data has been hashed with slowly
}

// fresh returns a label for a new secret. The slow format reuses a salt, so that finding the right
// version costs the same however many versions there are.
func (f *fingerprinter) fresh(ctx context.Context) (string, error) {
	switch {
	case len(f.key) > 0:
		return f.keyed(rand.Text()), nil
	case len(f.salts) == 0:
		f.salts = []string{rand.Text()}
	}
	return f.hasher.label(ctx, f.data, f.salts[0])
}

func (f *fingerprinter) keyed(salt string) string {
	sum := func(purpose string, data []byte) string {
		mac := hmac.New(sha256.New, f.key)
		mac.Write(slices.Concat([]byte(purpose+":"+salt+":"), data))
		return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join([]string{keyedFormat, salt, sum("data", f.data), sum("key", nil)}, ".")
}

func isSlow(label string) bool {
	return strings.HasPrefix(label, slowFormat+".") && strings.Count(label, ".") == 2
}

func isKeyed(label string) bool { return strings.HasPrefix(label, keyedFormat+".") }

// matches compares the data with a fingerprint. known is false if the label is absent, is in a format that
// this release cannot read, or was made with another key.
func (f *fingerprinter) matches(ctx context.Context, label string) (same, known bool, _ error) {
	switch parts := strings.Split(label, "."); {
	case len(parts) == 4 && parts[0] == keyedFormat && len(f.key) > 0:
		own := f.keyed(parts[1])
		return own == label, strings.HasSuffix(own, "."+parts[3]), nil
	case !isSlow(label), !slices.Contains(f.salts, parts[1]) && len(f.salts) == maxSalts:
		return false, false, nil
	default:
		if !slices.Contains(f.salts, parts[1]) {
			f.salts = append(f.salts, parts[1])
		}
		own, err := f.hasher.label(ctx, f.data, parts[1])
		return own == label, err == nil, err
	}
}

// slowHasher makes the labels of the slow format for one client. It remembers them, and works on
// no more at a time than there are processors, so that a large batch leaves room for the rest of the program.
type slowHasher struct {
	slots chan struct{}

	mu     sync.Mutex
	labels map[[sha256.Size]byte]string // by a hash of the salt and the data
}

func newSlowHasher() *slowHasher {
	return &slowHasher{slots: make(chan struct{}, runtime.GOMAXPROCS(0)), labels: map[[sha256.Size]byte]string{}}
}

func (h *slowHasher) label(ctx context.Context, data []byte, salt string) (string, error) {
	const mostRemembered = 10_000
	// HMAC pads a short key with zeros, so data that differs in trailing zeros would collide unhashed.
	digest := sha256.Sum256(data)
	id := sha256.Sum256(slices.Concat(digest[:], []byte(salt)))
	h.mu.Lock()
	label, remembered := h.labels[id]
	h.mu.Unlock()
	if remembered {
		return label, nil
	}

	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	}
	hash, err := pbkdf2(ctx, digest[:], salt)
	if err != nil {
		return "", err
	}
	label = slowFormat + "." + salt + "." + base64.RawURLEncoding.EncodeToString(hash)

	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.labels) == mostRemembered {
		clear(h.labels)
	}
	h.labels[id] = label
	return label, nil
}

// pbkdf2 returns the first block of PBKDF2-HMAC-SHA256 (RFC 8018). Unlike crypto/pbkdf2, it stops when ctx ends.
func pbkdf2(ctx context.Context, password []byte, salt string) ([]byte, error) {
	const rounds, firstBlock = 600_000, "\x00\x00\x00\x01"
	mac, round, hash := hmac.New(sha256.New, password), []byte(salt+firstBlock), make([]byte, sha256.Size)
	for i := range rounds {
		if i%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		mac.Reset()
		mac.Write(round)
		round = mac.Sum(round[:0])
		subtle.XORBytes(hash, hash, round)
	}
	return hash, nil
}

package swarm

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// These labels are stored on servers, so every later release must read them.
const (
	ownLabelPrefix = "ensure."

	// fingerprintLabel holds "v1.<salt>.<key>". The salt is text, and the key is 32 bytes in unpadded base64url:
	// PBKDF2-HMAC-SHA256, in 600,000 rounds, of the SHA-256 of the secret's data. Whoever can list secrets
	// sees the label, so a guess at the data must be slow, and good for one secret only.
	fingerprintLabel = ownLabelPrefix + "fingerprint"

	// versionLabel holds the name that a secret or config is a version of.
	versionLabel = ownLabelPrefix + "version-of"
)

// fingerprinter makes and checks the fingerprints of one secret's data, and runs the slow hash once for each salt.
type fingerprinter struct {
	data   []byte
	bySalt map[string]string
}

func (f *fingerprinter) withSalt(salt string) (string, error) {
	const rounds = 600_000
	if label, ok := f.bySalt[salt]; ok {
		return label, nil
	}
	// HMAC pads a short key with zeros, so data that differs in trailing zeros would collide unhashed.
	digest := sha256.Sum256(f.data)
	key, err := pbkdf2.Key(sha256.New, string(digest[:]), []byte(salt), rounds, sha256.Size)
	if err != nil {
		return "", err
	}
	f.bySalt[salt] = "v1." + salt + "." + base64.RawURLEncoding.EncodeToString(key)
	return f.bySalt[salt], nil
}

// fresh returns a label for a new secret. Versions of one secret share a salt, so that finding the right
// version costs the same however many there are.
func (f *fingerprinter) fresh() (string, error) {
	for _, label := range f.bySalt {
		return label, nil
	}
	return f.withSalt(rand.Text())
}

// matches compares the data with a fingerprint. known is false if the label is absent, or in a format that this release cannot read.
func (f *fingerprinter) matches(label string) (same, known bool) {
	parts := strings.Split(label, ".")
	if len(parts) != 3 || parts[0] != "v1" {
		return false, false
	}
	own, err := f.withSalt(parts[1])
	return own == label, err == nil
}

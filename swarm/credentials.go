package swarm

import (
	"crypto/sha256"
	"math/big"
	"regexp"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// Versions that we do not know are left to the daemon.
var (
	tokenFormat     = regexp.MustCompile(`^SWMTKN-(?:(?:1|2-[01])-([0-9a-z]{50})-[0-9a-z]{25}|[3-9]-\S+)$`)
	unlockKeyFormat = regexp.MustCompile(`^SWMKEY-(?:1-[0-9A-Za-z+/]{43}|[2-9]-\S+)$`)
)

// trimmed returns a secret without the white space and byte order mark that a file adds.
func trimmed(secret ensure.Secret) string {
	return strings.TrimSpace(strings.TrimPrefix(secret.Reveal(), byteOrderMark))
}

const byteOrderMark = "\uFEFF"

func validateToken(problems *errs.Problems, token string) {
	if !tokenFormat.MatchString(token) {
		problems.Add("token", "is not a join token, which has the form SWMTKN-1-<50 characters>-<25 characters>")
	}
}

// tokenNamesCA reports whether token carries the digest of the root certificate, as PEM.
func tokenNamesCA(token, root string) bool {
	const base = 36
	digest, ok := new(big.Int).SetString(tokenFormat.FindStringSubmatch(token)[1], base)
	sum := sha256.Sum256([]byte(root))
	return ok && digest.Cmp(new(big.Int).SetBytes(sum[:])) == 0
}

// secretChange reports a change of a token or key without its value.
func secretChange(path string, action ensure.Action) ensure.Change {
	return ensure.Change{Path: path, Action: action, Sensitive: true}
}

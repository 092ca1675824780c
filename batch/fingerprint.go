package batch

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/digest"
)

// fingerprint covers all that the apply of a plan would write. It does not depend on the order of the calls, or on
// warnings, which can tell of passing states.
func (p *pass) fingerprint() string {
	var sums [][]byte
	for i, call := range p.calls {
		report := p.outcomes[i].Report
		sum := digest.Of(call.name, writesOf(report))
		// A user's function may leave the library's changes out of its report.
		if changing := p.rehearsals[i].changing(); report.Changed() || len(changing) > 0 {
			// The spec holds the new values that a report withholds, also for a function of the user's.
			sum = digest.Of(sum, digest.Of(call.spec), sumsOf(changing))
		}
		sums = append(sums, sum)
	}
	slices.SortFunc(sums, bytes.Compare)
	keyed := hmac.New(sha256.New, []byte(p.ReviewKey.Reveal()))
	keyed.Write(slices.Concat(sums...))
	return hex.EncodeToString(keyed.Sum(nil))
}

func writesOf(report ensure.Report) []any {
	writes := []any{report.Resource, report.Action, report.Changes}
	for _, part := range report.Parts {
		writes = append(writes, writesOf(part))
	}
	return writes
}

// sumsOf returns a sum of each resource's changes and secret values, sorted, since a function may plan resources in parallel.
func sumsOf(changing []converge.Rehearsal) (sums [][]byte) {
	for _, rehearsal := range changing {
		sums = append(sums, digest.Of(rehearsal.Kind, rehearsal.Name, rehearsal.Changes, rehearsal.Withheld))
	}
	slices.SortFunc(sums, bytes.Compare)
	return sums
}
